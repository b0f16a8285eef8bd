// Package csv converts between column batches and delimited text: CSV and TSV, both quoted as
// RFC 4180 says. Null is an empty field and the empty string is a pair of quotes.
package csv
