package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit/unitytest"
)

func TestCatalogTablesSayWhatTheyLack(t *testing.T) {
	e := newCatalogEnv(t)
	e.makeTable("orders", 1)
	e.sh("cp -r src/orders src/prices")
	e.register("orders", unitytest.Table{})
	e.register("prices", unitytest.Table{ReadOnly: true})
	e.Add("main.sales.bare", unitytest.Table{Location: e.bucket.URL("bare")})
	e.mountAt("uc://main.sales", e.mnt)

	wantPhrases(t, e.sh("grep incoming mnt/orders/README"), "cp rows.csv incoming/", "incoming/upsert/KEY/")
	e.want("grep -c -e incoming -e edit mnt/prices/README", "1")
	wantPhrases(t, e.sh("tail -n 1 mnt/prices/README"), "There is no incoming/", "does not have MODIFY")
	wantPhrases(t, e.sh("cat mnt/bare/error.txt"), "uc://main.sales.bare: not a Delta table", "the catalog lists it")

	e.wantFailure("deltafs create uc://main.sales.new --schema 'n int'", "Table not found", "adds no table to a catalog")
	e.want("deltafs append uc://main.sales.orders missing.csv 2>&1 | cat || true", "deltafs append: open missing.csv: no such file or directory")
	e.want("cp rows.csv mnt/bare/incoming/; deltafs cat uc://main.sales.bare", "n", "1")
}
