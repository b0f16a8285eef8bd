// Package write puts rows into a table and changes its definition.
//
// [Rules] complete and check rows, and [Files] stores them as data files.
// [Append] joins the two into one commit. [Create] and [Alter] commit a
// definition that this package has checked it can keep.
package write
