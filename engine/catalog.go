package engine

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/deltafs/deltafs/internal/storage/unity"
)

// CatalogOptions say how a uc:// location reaches its Unity Catalog. What they leave out
// comes from the DATABRICKS_ variables of the environment and from ~/.databrickscfg, but
// a login found there is used only for the host that it was given with.
type CatalogOptions struct {
	// Host is the URL of the workspace or server.
	Host string
	// Token is a bearer token, such as a personal access token.
	Token string
	// ClientID and ClientSecret are those of a service principal, in place of Token.
	ClientID     string
	ClientSecret string
	// Profile names a section of ~/.databrickscfg.
	Profile string
}

// Format keeps the token and the secret out of whatever prints the options.
func (o CatalogOptions) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "{%s %s %s}", o.Host, o.Profile, hiddenCredentials)
}

// LogValue keeps them out of logs.
func (o CatalogOptions) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(o)) }

// CheckWriteAccess returns why the table's catalog does not let the user write to it:
// fs.ErrPermission, or errors.ErrUnsupported for a view, another format or a catalog-managed
// table. An answer is reused for 30 seconds. For a table outside a catalog it returns nil.
func (t *Table) CheckWriteAccess(ctx context.Context) error {
	if store, ok := t.table.Store.(*unity.TableStore); ok {
		return store.MayWrite(ctx)
	}
	return nil
}

// catalogKind is Source.Kind in a catalog, where depth decides and no table's files are looked at.
func catalogKind(ctx context.Context, catalog *unity.Store, dir string) (DirKind, error) {
	if _, err := catalog.Stat(ctx, dir); err != nil {
		return 0, err
	} else if catalog.IsTable(dir) {
		return TableDir, nil
	}
	return FolderDir, nil
}
