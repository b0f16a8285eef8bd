package expr

import (
	"regexp"
	"sync"
)

// lazyRegexp compiles a pattern at its first use. One with Unicode classes would slow the start of every command.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
