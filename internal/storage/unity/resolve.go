package unity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/deltafs/deltafs/internal/deltakey"
	"github.com/deltafs/deltafs/internal/storage"
)

// The endpoints of the Delta API that are needed, as a server advertises them.
const (
	loadEndpoint        = "GET /v1/catalogs/{catalog}/schemas/{schema}/tables/{table}"
	credentialsEndpoint = loadEndpoint + "/credentials"
)

// place says which table has a name, and where it is.
type place struct {
	id, location string
	// deltaAPI says that the Delta API serves the table, and so lends its credentials.
	deltaAPI bool
}

// resolve asks what a name stands for now, given what it last did. The log is nil unless the table is catalog-managed.
func (c *catalog) resolve(ctx context.Context, n name, last place) (place, *ratifiedLog, error) {
	if last.deltaAPI {
		p, log, err := c.loadTable(ctx, n)
		if err == nil && p.id == last.id || errors.Is(err, storage.ErrUnavailable) {
			return p, log, err
		}
	}
	var info struct {
		ID         string            `json:"table_id"`
		Type       string            `json:"table_type"`
		Format     string            `json:"data_source_format"`
		Location   string            `json:"storage_location"`
		Properties map[string]string `json:"properties"`
	}
	switch err := c.get(ctx, n.path(), nil, &info); {
	case err != nil:
		return place{}, nil, err
	case info.Type == "VIEW" || info.Type == "METRIC_VIEW":
		return place{}, nil, unsupported("it is a view, which has no files: only a SQL engine can give its rows")
	case info.Type != "MANAGED" && info.Type != "EXTERNAL":
		return place{}, nil, unsupported("its type is %s, and deltafs reads only MANAGED and EXTERNAL tables", cmp.Or(info.Type, "not given"))
	case info.Format != "DELTA":
		return place{}, nil, unsupported("its format is %s, and deltafs reads only Delta tables", cmp.Or(info.Format, "not given"))
	}
	managed := managingFeature(info.Properties) != ""
	if managed || info.Type == "MANAGED" {
		offered, err := c.offersDeltaAPI(ctx, n[0])
		if err != nil {
			return place{}, nil, err
		}
		if offered {
			// 400 is the answer for a table that only the main API serves.
			p, log, err := c.loadTable(ctx, n)
			if status := statusOf(err); status != http.StatusBadRequest && (managed || status != http.StatusForbidden) {
				return p, log, err
			}
		}
	}
	p := place{id: info.ID, location: info.Location}
	if !managed {
		return p, nil, nil
	}
	log, err := c.previewCommits(ctx, p, managingFeature(info.Properties))
	return p, log, err
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s%.0w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

// managingFeature returns the feature that puts a table's commits in the catalog's hands, or "".
func managingFeature(properties map[string]string) string {
	return deltakey.CatalogFeature(func(feature string) bool {
		value := strings.ToLower(properties[deltakey.FeaturePrefix+feature])
		return value == "supported" || value == "enabled"
	})
}

func (c *catalog) offersDeltaAPI(ctx context.Context, catalogName string) (bool, error) {
	if offered, ok := c.deltaAPI.Load(catalogName); ok {
		return offered.(bool), nil
	}
	var config struct{ Endpoints []string }
	err := c.get(ctx, "/delta/v1/config", url.Values{"catalog": {catalogName}, "protocol-versions": {"1.0"}}, &config)
	if err != nil && !slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusNotImplemented}, statusOf(err)) {
		return false, err
	}
	offered := slices.Contains(config.Endpoints, loadEndpoint) && slices.Contains(config.Endpoints, credentialsEndpoint)
	c.deltaAPI.Store(catalogName, offered)
	return offered, nil
}

// loadTable asks the Delta API, which gives a table and its unpublished commits in one answer.
func (c *catalog) loadTable(ctx context.Context, n name) (place, *ratifiedLog, error) {
	var answer struct {
		Metadata struct {
			ID         string `json:"table-uuid"`
			Location   string
			Properties map[string]string
		}
		Commits []stagedCommit
		Latest  *int64 `json:"latest-table-version"`
	}
	if err := c.get(ctx, n.deltaPath(), nil, &answer); err != nil {
		return place{}, nil, err
	}
	p := place{id: answer.Metadata.ID, location: answer.Metadata.Location, deltaAPI: true}
	feature := managingFeature(answer.Metadata.Properties)
	if feature == "" {
		return p, nil, nil
	}
	log, err := newRatifiedLog(p.id, feature, answer.Latest, answer.Commits)
	return p, log, err
}

// previewCommits asks a server that is older than the Delta API, which gives the commits in pages.
func (c *catalog) previewCommits(ctx context.Context, p place, feature string) (*ratifiedLog, error) {
	var commits []stagedCommit
	var start int64
	for range maxPages {
		var page struct {
			Commits []struct {
				Version int64
				File    string `json:"file_name"`
				Size    int64  `json:"file_size"`
				Millis  int64  `json:"file_modification_timestamp"`
			}
			Latest *int64 `json:"latest_table_version"`
		}
		request := map[string]any{"table_id": p.id, "table_uri": p.location, "start_version": start}
		if err := c.call(ctx, http.MethodGet, "/delta/preview/commits", request, &page); err != nil {
			return nil, fmt.Errorf("the commits of this %s table: %w", feature, notMissing(err))
		}
		next := start
		for _, commit := range page.Commits {
			commits, next = append(commits, stagedCommit(commit)), max(next, commit.Version+1)
		}
		if page.Latest == nil || next == start || next > *page.Latest {
			return newRatifiedLog(p.id, feature, page.Latest, commits)
		}
		start = next
	}
	return nil, errEndlessPages
}

// notMissing keeps a 404 from being taken to mean that a table or a file does not exist.
func notMissing(err error) error {
	if statusOf(err) == http.StatusNotFound {
		return errors.New(err.Error())
	}
	return err
}
