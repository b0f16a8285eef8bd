// Package parquetio reads Parquet files into column batches, writes batches as
// Parquet, and corrects stored files to match a table's schema. It is the only
// package that imports parquet-go.
//
// Reading works in layers. Open parses the footer into a tree of nodes, which
// hides Parquet's several spellings of lists and maps. A wanted schema is bound
// to that tree by name or by field id. Each bound leaf streams its pages through
// a leafReader, which yields levels and dense values, and an assembler turns
// those into columns of the wanted types.
//
// A file is untrusted input. Every count and size in it is checked against the
// limits in limits.go before memory is allocated for it.
package parquetio
