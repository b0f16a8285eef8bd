package parquetio

import "io"

// Layout returns the start and end of each column chunk of a file, by row group and
// then column, or nil if its footer cannot be read. Both are zero in a group without rows.
func Layout(r io.ReaderAt, size int64) [][][2]int64 {
	f, err := OpenFooter(r, size)
	if err != nil {
		return nil
	}
	groups := make([][][2]int64, f.NumRowGroups())
	for group := range groups {
		groups[group] = make([][2]int64, len(f.leaves))
		for column := range f.leaves {
			if offset, length := f.chunkRange(group, column); f.RowGroupRows(group) > 0 {
				groups[group][column] = [2]int64{offset, offset + length}
			}
		}
	}
	return groups
}
