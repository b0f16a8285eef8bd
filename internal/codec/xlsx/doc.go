// Package xlsx converts between column batches and Excel workbooks, streaming in both directions.
package xlsx
