package txlog

import "encoding/binary"

// A record is an add action as varints and counted strings: the fields of a
// recordHead, a set of these flags, and the fields that the flags announce.
// Records never leave memory.
const (
	flagDataChange = 1 << iota
	flagStats
	flagTags
	flagVector
	flagVectorOffset
	flagBaseRowID
	flagCommitVersion
	flagClustering
)

// A recordHead is what can be read of a record without an allocation.
type recordHead struct {
	partition  int // an id of the pack's partitionTable
	time, size int64
	path       string
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func appendText(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func appendRecord(dst []byte, a *Add, partition int, since int64) []byte {
	dst = binary.AppendVarint(dst, int64(partition))
	dst = binary.AppendVarint(dst, a.ModificationTime-since)
	dst = appendText(binary.AppendVarint(dst, a.Size), a.Path)
	v := a.DeletionVector
	dst = append(dst, flagIf(a.DataChange, flagDataChange)|flagIf(a.Stats != "", flagStats)|flagIf(a.Tags != nil, flagTags)|
		flagIf(v != nil, flagVector)|flagIf(v != nil && v.Offset != nil, flagVectorOffset)|flagIf(a.BaseRowID != nil, flagBaseRowID)|
		flagIf(a.DefaultRowCommitVersion != nil, flagCommitVersion)|flagIf(a.ClusteringProvider != "", flagClustering))
	if a.Stats != "" {
		dst = appendText(dst, a.Stats)
	}
	if a.Tags != nil {
		dst = binary.AppendVarint(dst, int64(len(a.Tags)))
		for key, value := range a.Tags {
			dst = appendText(appendText(dst, key), value)
		}
	}
	if v != nil {
		dst = appendText(appendText(dst, v.StorageType), v.PathOrInlineDv)
		dst = binary.AppendVarint(binary.AppendVarint(dst, int64(v.SizeInBytes)), v.Cardinality)
		if v.Offset != nil {
			dst = binary.AppendVarint(dst, int64(*v.Offset))
		}
	}
	if a.BaseRowID != nil {
		dst = binary.AppendVarint(dst, *a.BaseRowID)
	}
	if a.DefaultRowCommitVersion != nil {
		dst = binary.AppendVarint(dst, *a.DefaultRowCommitVersion)
	}
	if a.ClusteringProvider != "" {
		dst = appendText(dst, a.ClusteringProvider)
	}
	return dst
}

// A recordReader reads what appendRecord wrote.
type recordReader struct {
	block string
	pos   int
}

func (r *recordReader) byte() byte {
	r.pos++
	return r.block[r.pos-1]
}

// number is binary.Varint for a string.
func (r *recordReader) number() int64 {
	var zigzag uint64
	for shift := uint(0); ; shift += 7 {
		b := r.byte()
		if zigzag |= uint64(b&0x7f) << shift; b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1)
		}
	}
}

func (r *recordReader) text() string {
	n := int(r.number())
	r.pos += n
	return r.block[r.pos-n : r.pos]
}

func (r *recordReader) head(since int64) recordHead {
	return recordHead{partition: int(r.number()), time: since + r.number(), size: r.number(), path: r.text()}
}

func (r *recordReader) add(since int64, partitions []map[string]string) *Add {
	head, flags := r.head(since), r.byte()
	a := &Add{
		Path: head.path, PartitionValues: partitions[head.partition], Size: head.size,
		ModificationTime: head.time, DataChange: flags&flagDataChange != 0,
	}
	if flags&flagStats != 0 {
		a.Stats = r.text()
	}
	if flags&flagTags != 0 {
		n := r.number()
		a.Tags = make(map[string]string, n)
		for range n {
			key := r.text()
			a.Tags[key] = r.text()
		}
	}
	if flags&flagVector != 0 {
		a.DeletionVector = &DeletionVector{StorageType: r.text(), PathOrInlineDv: r.text(), SizeInBytes: int32(r.number()), Cardinality: r.number()}
	}
	if flags&flagVectorOffset != 0 {
		a.DeletionVector.Offset = new(int32(r.number()))
	}
	if flags&flagBaseRowID != 0 {
		a.BaseRowID = new(r.number())
	}
	if flags&flagCommitVersion != 0 {
		a.DefaultRowCommitVersion = new(r.number())
	}
	if flags&flagClustering != 0 {
		a.ClusteringProvider = r.text()
	}
	return a
}
