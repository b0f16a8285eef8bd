// Package jsonl converts between column batches and JSON: one object for each row.
//
// Structs are objects, and maps are objects whose names are the keys' text. Dates, timestamps,
// binary, NaN and the infinities are strings. The other text formats use the same JSON for nested values.
package jsonl
