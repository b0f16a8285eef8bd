package deltakey

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// TagPrefix starts the property that gives a tag's version.
const TagPrefix = "deltafs.tag."

const maxTagBytes = 128

// tagName has a digit after each dot, so that no tag looks like another with an extension.
var tagName = regexp.MustCompile(`^[\pL\pN]([\pL\pM\pN_-]|\.\d)*$`)

// CheckTag refuses a name that cannot be told from a version, or cannot name a file.
func CheckTag(name string) error {
	if len(name) > maxTagBytes || !tagName.MatchString(name) {
		return fmt.Errorf("%q cannot be a tag: use up to %d bytes of letters and digits, and after the first also -, _ and a dot before a digit", name, maxTagBytes)
	}
	if _, err := strconv.ParseInt(name, 0, 64); err == nil || strings.Trim(name, "0123456789") == "" {
		return fmt.Errorf("%q cannot be a tag: it would be taken for a version", name)
	}
	return nil
}

// Tags returns the version of each well-formed tag among a table's properties.
func Tags(properties map[string]string) map[string]int64 {
	tags := map[string]int64{}
	for key, value := range properties {
		if name, ok := strings.CutPrefix(key, TagPrefix); ok && CheckTag(name) == nil {
			if version, err := strconv.ParseInt(value, 10, 64); err == nil && version >= 0 {
				tags[name] = version
			}
		}
	}
	return tags
}
