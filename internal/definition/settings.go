package definition

import (
	"maps"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/codec"
	"github.com/deltafs/deltafs/internal/rules"
)

// ReadSettings checks properties one by one, and returns the deltafs.csv.* among them, as they would be stored.
func ReadSettings(properties map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if _, ok := rules.ConstraintName(key); ok {
			continue
		}
		key, value, err := checkProperty(key, properties[key])
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(key, codec.SettingsPrefix) {
			settings[key] = value
		}
	}
	_, err := codec.ParseSettings(settings)
	return settings, err
}
