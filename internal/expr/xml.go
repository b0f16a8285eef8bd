package expr

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/antchfx/xpath"
)

// xmlNode is a node of a document. Unlike the XPath library's own, it keeps text that is only spaces.
type xmlNode struct {
	kind                 xpath.NodeType
	name                 string
	pieces               []string // of a text, which CDATA sections divide
	parent               *xmlNode
	position             int // among the parent's children or attributes
	children, attributes []*xmlNode
}

func (n *xmlNode) add(list *[]*xmlNode, child xmlNode) *xmlNode {
	child.parent, child.position = n, len(*list)
	*list = append(*list, &child)
	return &child
}

var attributeSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// parseXML refuses a DTD and prefixes of namespaces, which Java treats in ways of its own.
func parseXML(text []byte) (*xmlNode, error) {
	if bytes.Contains(text, []byte("<!DOCTYPE")) {
		return nil, errors.New("a DOCTYPE is not supported")
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // it is decoded already
	root := &xmlNode{kind: xpath.RootNode}
	for n, depth, tops := root, 0, 0; depth <= maxDepth; {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) && n == root && tops == 1 {
			return root, nil
		} else if err != nil {
			return nil, fmt.Errorf("it is not one whole element: %w", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if token.Name.Space != "" || slices.ContainsFunc(token.Attr, func(a xml.Attr) bool { return a.Name.Space != "" }) {
				return nil, errors.New("prefixes of namespaces are not supported")
			}
			tops += toInt(n == root)
			n, depth = n.add(&n.children, xmlNode{kind: xpath.ElementNode, name: token.Name.Local}), depth+1
			slices.SortFunc(token.Attr, func(a, b xml.Attr) int { return strings.Compare(a.Name.Local, b.Name.Local) })
			for _, a := range token.Attr {
				if a.Name.Local != "xmlns" {
					n.add(&n.attributes, xmlNode{kind: xpath.AttributeNode, name: a.Name.Local, pieces: []string{attributeSpaces.Replace(a.Value)}})
				}
			}
		case xml.EndElement:
			if token.Name != (xml.Name{Local: n.name}) {
				return nil, fmt.Errorf("the element %s is not open", quote(token.Name.Local))
			}
			n, depth = n.parent, depth-1
		case xml.Comment:
			n.add(&n.children, xmlNode{kind: xpath.CommentNode, pieces: []string{string(token)}})
		case xml.CharData:
			if n == root {
				tops += 2 * len(bytes.TrimSpace(token))
			} else if last := len(n.children) - 1; last >= 0 && n.children[last].kind == xpath.TextNode {
				n.children[last].pieces = append(n.children[last].pieces, string(token))
			} else {
				n.add(&n.children, xmlNode{kind: xpath.TextNode, pieces: []string{string(token)}})
			}
		}
	}
	return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
}

func (n *xmlNode) appendText(dst []byte) []byte {
	dst = append(dst, strings.Join(n.pieces, "")...)
	for _, child := range n.children {
		if child.kind != xpath.CommentNode {
			dst = child.appendText(dst)
		}
	}
	return dst
}

// order gives the positions that lead from the root to n. They sort in the order of the document.
func (n *xmlNode) order() []int {
	if n.parent == nil {
		return nil
	}
	return append(n.parent.order(), toInt(n.kind != xpath.AttributeNode), n.position)
}

// xmlCursor is an xpath.NodeNavigator.
type xmlCursor struct {
	*xmlNode
	search *xmlSearch
}

// xmlSearch is what the cursors of one evaluation share.
type xmlSearch struct {
	moves    int
	deadline time.Time
}

// count notes a move. A panic, which xpathOf recovers, is the only way to stop the library.
func (s *xmlSearch) count() {
	if s.moves++; s.moves%256 == 0 && time.Now().After(s.deadline) {
		panic(fmt.Sprintf("it took more than %v on one value", maxValueTime))
	}
}

func (c *xmlCursor) NodeType() xpath.NodeType  { return c.kind }
func (c *xmlCursor) LocalName() string         { return c.name }
func (c *xmlCursor) Prefix() string            { return "" }
func (c *xmlCursor) Value() string             { return string(c.appendText(nil)) }
func (c *xmlCursor) Copy() xpath.NodeNavigator { return new(*c) }
func (c *xmlCursor) MoveToChild() bool         { return c.moveIn(c.children, 0) }
func (c *xmlCursor) MoveToFirst() bool         { return c.position > 0 && c.moveToSibling(0) }
func (c *xmlCursor) MoveToNext() bool          { return c.moveToSibling(c.position + 1) }
func (c *xmlCursor) MoveToPrevious() bool      { return c.moveToSibling(c.position - 1) }
func (c *xmlCursor) MoveToParent() bool {
	return c.parent != nil && c.MoveTo(&xmlCursor{xmlNode: c.parent})
}

func (c *xmlCursor) MoveToRoot() {
	for c.parent != nil {
		c.xmlNode = c.parent
	}
}

func (c *xmlCursor) MoveTo(other xpath.NodeNavigator) bool {
	c.xmlNode = other.(*xmlCursor).xmlNode
	return true
}

func (c *xmlCursor) MoveToNextAttribute() bool {
	if c.kind == xpath.AttributeNode {
		return c.moveIn(c.parent.attributes, c.position+1)
	}
	return c.moveIn(c.attributes, 0)
}

func (c *xmlCursor) moveToSibling(position int) bool {
	return c.parent != nil && c.kind != xpath.AttributeNode && c.moveIn(c.parent.children, position)
}

func (c *xmlCursor) moveIn(list []*xmlNode, position int) bool {
	if position < 0 || position >= len(list) {
		return false
	}
	c.search.count()
	c.xmlNode = list[position]
	return true
}
