package parquetio

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltafs/deltafs/txlog/schema"
)

// correctSource is the stored field behind each field of a file being written.
// A field that the stored file lacks has no entry.
type correctSource map[*outNode]*node

// link records the stored fields behind n and its descendants.
func (s correctSource) link(n *outNode, b *binding) {
	in := b.node
	if in == nil || n.field.Type.Kind == schema.Void {
		return
	}
	s[n] = in
	switch kind := n.field.Type.Kind; {
	case kind == schema.Variant && in.holdsVariant() && in.child("typed_value") == nil:
		for _, part := range n.children {
			s[part] = in.child(part.name)
		}
	case kind.IsNested() && kind == in.typ.Kind:
		for _, child := range n.children {
			s.link(child, b.children[child.position])
		}
	}
}

// relax makes optional whatever the stored file does not prove free of nulls:
// some writers store NOT NULL columns as optional, and readers do not mind. But
// pyarrow fails on a mix of both inside a struct that may be null, so there
// every field is optional.
func (s correctSource) relax(n *outNode, inNullableStruct bool) {
	if in := s[n]; in == nil || in.optional || inNullableStruct {
		n.optional = true
	}
	kind := n.field.Type.Kind
	if kind == schema.Variant {
		return
	}
	for _, child := range n.children {
		s.relax(child, kind == schema.Struct && (inNullableStruct || n.field.Nullable))
	}
	if kind == schema.Map {
		n.children[0].optional = false
	}
}

// storedLeaf returns the stored column whose levels and values mean the same
// under the leaf's name and type, or nil.
func (s correctSource) storedLeaf(leaf *outLeaf, keepInt96 bool) *node {
	for _, n := range leaf.path {
		if in := s[n]; in == nil || in.optional != n.optional {
			return nil
		}
	}
	in, want := s[leaf.outNode], leaf.field.Type
	switch {
	case !in.isLeaf() || in.misfit != "" || in.def != int32(leaf.maxDef) || in.rep != int32(leaf.maxRep):
		return nil
	case in.storage == storedInt96 && keepInt96 && want.Kind == schema.Timestamp:
		return in
	case in.storage == storedAsIs && !in.legacy && sameValues(in, want):
		return in
	}
	return nil
}

// sameValues reports whether a leaf's physical values are those of the wanted type.
func sameValues(in *node, want schema.Type) bool {
	have := in.typ
	physical, _ := storedType(want)
	switch want.Kind {
	case schema.Decimal:
		fits := in.physical() != format.ByteArray && storedDecimalLength(want.Precision) <= in.width() && in.width() <= 16
		return have.Kind == want.Kind && have.Scale == want.Scale && have.Precision <= want.Precision && fits
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		return have.Kind.IsInteger() && have.Kind <= want.Kind && in.physical() == physical
	case schema.String, schema.Binary:
		return isBytesKind(have.Kind) && in.physical() == physical
	case schema.Timestamp, schema.TimestampNTZ:
		return isTimestampKind(have.Kind)
	}
	return have.Kind == want.Kind || holdsInterval(in, want.Kind)
}

// correctPlan says how each column of a corrected file comes from the original.
type correctPlan struct {
	file   *File
	target Target
	nodes  []*outNode
	source correctSource
	leaves []*outLeaf
	stored []*node // for each leaf, the column whose pages serve, or nil
}

func newCorrectPlan(f *File, target Target) (*correctPlan, error) {
	nodes, err := outNodes(target.Schema, schema.MapNone, true)
	if err != nil {
		return nil, err
	}
	p := &correctPlan{file: f, target: target, nodes: nodes, source: correctSource{}}
	variable := make(schema.Schema, 0, len(nodes))
	for _, n := range nodes {
		if target.constant(n.position) == nil {
			variable = append(variable, n.field)
		}
	}
	bindings, err := f.bind(variable, target.Mapping)
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		if target.constant(n.position) == nil {
			p.source.link(n, bindings[0])
			bindings = bindings[1:]
		}
		p.source.relax(n, false)
	}
	p.leaves = outLeaves(nodes)
	p.stored = make([]*node, len(p.leaves))
	for i, leaf := range p.leaves {
		if in := p.source.storedLeaf(leaf, target.KeepInt96); in != nil {
			p.stored[i], leaf.physical, leaf.length = in, in.physical(), in.width()
		}
	}
	return p, nil
}

// changesNothing reports whether plain readers get the target's schema and
// values from the original.
func (p *correctPlan) changesNothing() bool {
	f := p.file
	if !slices.Equal(p.stored, f.leaves) || !p.source.sameFields(p.nodes, f.root) || f.arrowTypesDiffer() {
		return false
	}
	for _, group := range f.meta.RowGroups {
		for i := range group.Columns {
			if !widelyRead(group.Columns[i].MetaData.Codec) {
				return false
			}
		}
	}
	// The older forms of lists have fewer groups.
	return len(outElements(p.nodes)) == len(f.meta.Schema)
}

// sameFields reports whether a stored group has exactly these fields.
func (s correctSource) sameFields(nodes []*outNode, group *node) bool {
	return slices.EqualFunc(nodes, group.children, func(n *outNode, in *node) bool {
		want := n.field.Type
		if want.Kind == schema.Variant {
			want.Kind = schema.Struct // readers disagree on the annotation, so no file has it
		} else if holdsInterval(in, want.Kind) {
			want.Kind = in.typ.Kind
		}
		switch annotationOf(in.element).(type) {
		case *format.EnumType, *format.JsonType, *format.BsonType, *format.GeometryType, *format.GeographyType:
			return false
		}
		return s[n] == in && in.name == n.name && in.typ.Kind == want.Kind && in.typ.Precision == want.Precision &&
			s.sameFields(n.children, in)
	})
}

// widelyRead reports whether the common readers all know a codec. DuckDB lacks
// the LZ4 framing that Spark writes.
func widelyRead(codec format.CompressionCodec) bool {
	switch codec {
	case format.Uncompressed, format.Snappy, format.Gzip, format.Brotli, format.Zstd, format.Lz4Raw:
		return true
	}
	return false
}

// reusedChunk describes a stored chunk that goes into another file unchanged, as leaf.
func (f *File) reusedChunk(group, column int, leaf *outLeaf) outChunk {
	meta := &f.meta.RowGroups[group].Columns[column].MetaData
	offset, size := f.chunkRange(group, column)
	return outChunk{
		Type: meta.Type, Encodings: meta.Encoding, Path: leaf.storedPath, Codec: meta.Codec, NumValues: meta.NumValues,
		PlainSize: meta.TotalUncompressedSize, CompressedSize: size, DataOffset: max(0, meta.DataPageOffset-offset),
		PageCounts: meta.EncodingStats, Statistics: f.trustedStatistics(meta, column),
	}
}

// trustedStatistics returns those statistics of a chunk whose order is certain.
func (f *File) trustedStatistics(meta *format.ColumnMetaData, column int) (out outStatistics) {
	in := &meta.Statistics
	if in.NullCount > 0 || in.MinValue != nil || in.Min != nil { // a lone zero may mean that it is absent
		out.Nulls.Set(in.NullCount)
	}
	signed := meta.Type != format.ByteArray && meta.Type != format.FixedLenByteArray
	orders := f.meta.ColumnOrders
	switch {
	case meta.Type == format.Int96:
	case in.MinValue != nil && in.MaxValue != nil && column < len(orders) && orders[column].Value != nil:
		out.Min, out.Max = in.MinValue, in.MaxValue
	case in.Min != nil && in.Max != nil && signed:
		out.Min, out.Max = in.Min, in.Max
	}
	if signed {
		out.SignedMin, out.SignedMax = out.Min, out.Max
	}
	return out
}
