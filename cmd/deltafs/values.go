package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/deltafs/deltafs/engine"
	"github.com/deltafs/deltafs/txlog"
)

// choice is a flag with a few allowed values.
type choice struct {
	value   string
	allowed []string
}

func choiceFlag(flags *pflag.FlagSet, name, value, usage string, allowed ...string) *string {
	c := &choice{value, allowed}
	flags.Var(c, name, usage+": "+strings.Join(allowed, ", "))
	return &c.value
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return fmt.Errorf("choose from %s", strings.Join(c.allowed, ", "))
	}
	c.value = text
	return nil
}

// rowFormats are the formats that rows can be read in.
var rowFormats = []string{"csv", "tsv", "jsonl", "parquet", "xlsx"}

// formatList is a repeatable flag such as csv,xlsx.
type formatList []engine.Format

func (l *formatList) Type() string   { return "formats" }
func (l *formatList) String() string { return "" }

func (l *formatList) Set(text string) error {
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if !slices.Contains(rowFormats, name) {
			return fmt.Errorf("choose from %s, separated by commas", strings.Join(rowFormats, ", "))
		}
		*l = append(*l, engine.Format(name))
	}
	return nil
}

// byteSize is a flag such as 512M or 10GiB. The units are powers of 1024.
type byteSize int64

const sizeUnits = "KMGTP"

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b == 0 {
		return "0"
	}
	return formatSize(int64(*b))
}

func (b *byteSize) Set(text string) error {
	number := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I")
	unit := 1.0
	if last := len(number) - 1; last > 0 {
		if power := strings.IndexByte(sizeUnits, number[last]); power >= 0 {
			number, unit = number[:last], math.Pow(1024, float64(power+1))
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if size := n * unit; err == nil && size >= 1 && size < math.MaxInt64 {
		*b = byteSize(size)
		return nil
	}
	return errors.New("give a positive size such as 512M or 10G")
}

// memorySize is a byteSize that refuses a small number without a unit, which was surely not meant as bytes.
type memorySize struct{ byteSize }

func (m *memorySize) Set(text string) error {
	if n, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && n > 0 && n < 1<<20 {
		return errors.New("give a size with its unit, such as 512M or 10G")
	}
	return m.byteSize.Set(text)
}

func formatSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, unit := float64(bytes)/1024, 0
	for ; size >= 1024 && unit < len(sizeUnits)-1; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0"), sizeUnits[unit])
}

// age is a flag such as 0, 36h, 7d or "2 weeks".
type age time.Duration

func (a *age) Type() string   { return "duration" }
func (a *age) String() string { return time.Duration(*a).String() }

func (a *age) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		if days, ok := strings.CutSuffix(text, "d"); ok {
			text = days + " days"
		}
		d, err = txlog.ParseInterval(text)
	}
	if err != nil || d < 0 {
		return errors.New("give a duration such as 0, 36h or 7d")
	}
	*a = age(d)
	return nil
}

// pairs is a repeatable KEY=VALUE flag. A value may hold commas and equals signs.
type pairs map[string]string

func (p *pairs) Type() string   { return "KEY=VALUE" }
func (p *pairs) String() string { return "" }

func (p *pairs) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); !found || key == "" {
		return errors.New("give a name, an equals sign and a value")
	}
	if _, repeated := (*p)[key]; repeated {
		return fmt.Errorf("%s is given twice", key)
	}
	if *p == nil {
		*p = pairs{}
	}
	(*p)[key] = value
	return nil
}
