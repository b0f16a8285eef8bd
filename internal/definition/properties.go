package definition

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/expr"
	"github.com/deltafs/deltafs/internal/rules"
	"github.com/deltafs/deltafs/txlog"
)

// valueParser checks the value of a property, and returns the spelling to store.
type valueParser func(string) (string, error)

// knownProperties holds every name under delta. and deltafs. that a user may
// set. A misspelt one would silently do nothing, so others are refused.
var knownProperties = withCodecProperties(map[string]valueParser{
	deltakey.AppendOnly:           boolean,
	deltakey.AutoCompact:          boolean,
	deltakey.ChangeFeed:           boolean,
	deltakey.CheckpointInterval:   integer(1, math.MaxInt32),
	deltakey.CheckpointPolicy:     oneOf("classic", "v2"),
	deltakey.Codec:                oneOf("snappy", "zstd"),
	deltakey.DeletionVectors:      boolean,
	deltakey.FileRetention:        interval,
	deltakey.IcebergCompatV1:      onlyOff,
	deltakey.IcebergCompatV2:      onlyOff,
	deltakey.InCommitTimestamps:   boolean,
	deltakey.IndexedColumns:       integer(-1, math.MaxInt32),
	deltakey.IsolationLevel:       oneOf("Serializable", "WriteSerializable"),
	deltakey.LogCleanup:           boolean,
	deltakey.LogRetention:         interval,
	deltakey.MappingMode:          oneOf("none", "name", "id"),
	deltakey.MinReaderVersion:     integer(1, 3),
	deltakey.MinWriterVersion:     integer(1, 7),
	deltakey.RandomPrefixLength:   integer(1, MaxPrefixLength),
	deltakey.RandomPrefixes:       boolean,
	deltakey.RowTracking:          boolean,
	deltakey.RowTrackingSuspended: boolean,
	deltakey.StatsAsJSON:          boolean,
	deltakey.StatsAsStruct:        boolean,
	deltakey.StatsColumns:         anyText,
	deltakey.SymlinkManifest:      onlyOff,
	deltakey.TargetFileSize:       byteCount,
	deltakey.TimeZone:             timeZone,
	deltakey.TxnRetention:         interval,
	deltakey.TypeWidening:         boolean,
	deltakey.VariantShredding:     onlyOff,

	"delta.autoOptimize.optimizeWrite":  boolean,
	"delta.checkpointRetentionDuration": interval,
	"delta.parquet.format.version":      oneOf("1.0.0"),
	"delta.tuneFileSizesForRewrites":    boolean,
})

// withCodecProperties adds the names that package codec knows, whose values it checks together.
func withCodecProperties(known map[string]valueParser) map[string]valueParser {
	for _, name := range codec.Properties() {
		known[name] = anyText
	}
	return known
}

// managedProperties are kept by writers, and are not for users to change.
var managedProperties = []string{
	deltakey.MaxColumnID, deltakey.RowIDColumn, deltakey.RowVersionColumn,
	deltakey.TimestampsSinceVersion, deltakey.TimestampsSinceTime, deltakey.ProtectedBefore,
}

// checkProperty returns the key and value to store for a property that a user sets.
func checkProperty(key, value string) (string, string, error) {
	if key == "" || !utf8.ValidString(key) || !utf8.ValidString(value) {
		return "", "", fmt.Errorf("property %q needs a name, and must be UTF-8", key)
	}
	if err := checkUnmanaged(key); err != nil {
		return "", "", err
	}
	canonical, parse, err := lookUpProperty(key)
	if err != nil {
		return "", "", err
	}
	stored, err := parse(value)
	if err != nil {
		return "", "", fmt.Errorf("property %s cannot be %q: %w", canonical, value, err)
	}
	return canonical, stored, nil
}

func checkUnmanaged(key string) error {
	if slices.ContainsFunc(managedProperties, func(p string) bool { return strings.EqualFold(p, key) }) {
		return fmt.Errorf("property %s is kept by the table's writers, and cannot be changed", key)
	}
	return nil
}

// lookUpProperty finds a property in any letter case.
func lookUpProperty(key string) (canonical string, parse valueParser, err error) {
	if name, ok := rules.CutPrefixFold(key, deltakey.FeaturePrefix); ok {
		return lookUpFeature(name)
	}
	if name, ok := rules.CutPrefixFold(key, deltakey.TagPrefix); ok {
		return deltakey.TagPrefix + name, integer(0, math.MaxInt64), deltakey.CheckTag(name)
	}
	namespace, _, _ := strings.Cut(strings.ToLower(key), ".")
	if namespace != "delta" && namespace != "deltafs" {
		return key, anyText, nil
	}
	nearest, best := "", 0
	for _, name := range slices.Sorted(maps.Keys(knownProperties)) {
		if strings.EqualFold(name, key) {
			return name, knownProperties[name], nil
		}
		if score := sharedEnds(strings.ToLower(name), strings.ToLower(key)); score > best {
			nearest, best = name, score
		}
	}
	if best*4 >= len(nearest)*3 {
		return "", nil, fmt.Errorf("unknown property %q; did you mean %s?", key, nearest)
	}
	return "", nil, fmt.Errorf("unknown property %q; names under %s. are reserved", key, namespace)
}

// sharedEnds returns how many bytes a and b have in common at their starts and ends.
func sharedEnds(a, b string) int {
	head, tail, n := 0, 0, min(len(a), len(b))
	for head < n && a[head] == b[head] {
		head++
	}
	for head+tail < n && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head + tail
}

func lookUpFeature(name string) (string, valueParser, error) {
	if strings.EqualFold(name, "clustering") {
		return "", nil, errors.New("deltafs writes to clustered tables, but cannot choose clustering columns")
	}
	for _, feature := range txlog.Features() {
		if strings.EqualFold(feature.Name, name) && feature.Write {
			return deltakey.FeaturePrefix + feature.Name, oneOf("supported", "enabled"), nil
		}
	}
	return "", nil, fmt.Errorf("%w: deltafs cannot write tables with the feature %q", errors.ErrUnsupported, name)
}

// asksForProtocol reports whether a property only asks for a protocol, and so is not stored.
func asksForProtocol(key, _ string) bool {
	return key == deltakey.MinReaderVersion || key == deltakey.MinWriterVersion || strings.HasPrefix(key, deltakey.FeaturePrefix)
}

func anyText(value string) (string, error) { return value, nil }

var boolean = oneOf("true", "false")

func onlyOff(value string) (string, error) {
	if !strings.EqualFold(value, "false") {
		return "", fmt.Errorf("%w: deltafs does not write what it asks for", errors.ErrUnsupported)
	}
	return "false", nil
}

func oneOf(choices ...string) valueParser {
	return func(value string) (string, error) {
		for _, choice := range choices {
			if strings.EqualFold(value, choice) {
				return choice, nil
			}
		}
		return "", errors.New("want " + strings.Join(choices, " or "))
	}
}

func integer(low, high int64) valueParser {
	return func(value string) (string, error) {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < low || n > high {
			return "", fmt.Errorf("want an integer from %d to %d", low, high)
		}
		return strconv.FormatInt(n, 10), nil
	}
}

// plainInterval is the one form that every implementation reads, and reads alike.
var plainInterval = regexp.MustCompile(`^\d{1,6} (week|day|hour|minute|second|millisecond|microsecond)s?$`)

// interval stores a whole number of one unit, after the word that delta-rs needs.
func interval(value string) (string, error) {
	length, err := txlog.ParseInterval(value)
	if err != nil {
		return "", err
	}
	if text := strings.TrimPrefix(strings.Join(strings.Fields(strings.ToLower(value)), " "), "interval "); plainInterval.MatchString(text) {
		return "interval " + text, nil
	}
	names := []string{"days", "hours", "minutes", "seconds", "milliseconds"}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second, time.Millisecond} {
		if length%unit == 0 || length == math.MaxInt64 {
			return fmt.Sprintf("interval %d %s", length/unit, names[i]), nil
		}
	}
	return fmt.Sprintf("interval %d microseconds", (length-1)/time.Microsecond+1), nil
}

// byteCount stores plain digits, the one form that every implementation reads.
func byteCount(value string) (string, error) {
	size, err := parseSize(value)
	return strconv.FormatInt(size, 10), err
}

var (
	sizePattern = regexp.MustCompile(`^(\d{1,15}) ?(?:([kmgt])i?)?b?$`)
	errSize     = errors.New("want a size such as 134217728 or 128mb")
)

// parseSize reads a positive number of bytes, with an optional binary unit.
func parseSize(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, errSize
	}
	shift := 10 * slices.Index([]string{"", "k", "m", "g", "t"}, match[2])
	n, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || n == 0 || n > math.MaxInt64>>shift {
		return 0, errSize
	}
	return n << shift, nil
}

func timeZone(name string) (string, error) { return name, expr.CheckZone(name) }

// MaxPrefixLength bounds delta.randomPrefixLength.
const MaxPrefixLength = 64

const defaultTargetSize = 128 << 20

// TargetSize returns the size that a table wants its data files to have.
func TargetSize(properties map[string]string) int64 {
	if size, err := parseSize(properties[deltakey.TargetFileSize]); err == nil {
		return size
	}
	return defaultTargetSize
}
