package tests

import (
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

const (
	staffTable = `mkdir -p src/hr; deltafs create src/hr/staff --schema 'id int, name string, hired date, salary decimal(8,2)' \
			--property delta.enableDeletionVectors=true --property delta.columnMapping.mode=name
		printf 'id,name,hired,salary\n1,Zoé,1999-12-31,1234.56\n2,Al,2024-03-01,-0.61\n3,Gone,2000-01-01,5\n' | deltafs append src/hr/staff
		deltafs delete src/hr/staff --where 'id = 3'`
	payrollView = `[payroll]
tables = ["hr/*"]
format = "fixed"
columns = ["id", "hired", "salary", "name"]
widths = [6, 8, 9, 20]
unsigned = ["id"]
dateFormat = "yyyyMMdd"
decimal = "implied"
`
	// payrollProgram sums the salaries of one file, and writes another with their negatives.
	payrollProgram = `identification division. program-id. payroll.
environment division. input-output section. file-control.
  select old-file assign to "OLDFILE" organization line sequential.
  select new-file assign to "NEWFILE" organization line sequential.
data division. file section.
fd old-file. 01 old-record. 05 old-id pic 9(6). 05 filler pic x(8). 05 old-pay pic PICTURE. 05 filler pic x(20).
fd new-file. 01 new-record. 05 new-id pic 9(6). 05 filler pic x(8). 05 new-pay pic PICTURE. 05 filler pic x(20).
working-storage section.
01 total pic s9(9)v99 value 0. 01 shown pic -(9)9.99. 01 ended pic 9 value 0.
procedure division.
  open input old-file output new-file
  perform until ended = 1
    read old-file at end move 1 to ended not at end
      if old-id not numeric or old-pay not numeric display "not numeric: " old-record end-if
      add old-pay to total
      move old-record to new-record
      add 10 to new-id
      compute new-pay = 0 - old-pay
      write new-record
    end-read
  end-perform
  close old-file new-file
  move total to shown display function trim(shown)
  stop run.
`
)

func TestCOBOLReadsAndWritesAFixedWidthView(t *testing.T) {
	testkit.Tool(t, "cobc")
	t.Parallel()
	for sign, picture := range map[string]string{
		"overpunch": "s9(7)v99", "leading": "s9(6)v99 sign leading separate", "trailing": "s9(6)v99 sign trailing separate",
	} {
		t.Run(sign, func(t *testing.T) {
			e := newEnv(t)
			e.write("views.toml", payrollView+"sign = '"+sign+"'")
			e.write("payroll.txt", payrollProgram)
			e.sh(staffTable + "\nsed 's/PICTURE/" + picture + "/' payroll.txt > payroll.cob; cobc -x -free -fsign=EBCDIC payroll.cob")
			e.mount("--views", "views.toml")
			e.want(`t=mnt/hr/staff; OLDFILE=$t/views/payroll/latest.dat NEWFILE=$t/incoming/as/payroll/new.dat ./payroll; cat $t/latest.csv`,
				"1233.95", "id,name,hired,salary", "1,Zoé,1999-12-31,1234.56", "2,Al,2024-03-01,-0.61", "11,Zoé,1999-12-31,-1234.56", "12,Al,2024-03-01,0.61")
		})
	}
}

func TestTwoViewsOfAReadOnlyTableDiffer(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("views.toml", `[paris]
delimiter = ";"
encoding = "windows-1252"
dateFormat = "dd/MM/yyyy"
columns = ["name", "hired"]
where = "id <> 2"

[host]
delimiter = "|"
encoding = "ibm037"
dateFormat = "yyyyDDD"
columns = ["upper(name) as name", "hired"]
extension = "txt"
`)
	e.sh(staffTable)
	e.mount("--read-only", "--views", "views.toml")
	const in = "cd mnt/hr/staff/views; "
	e.want(in+"iconv -f cp1252 paris/latest.csv paris/versions/1.csv", "name;hired", "Zoé;31/12/1999", "name;hired", "Zoé;31/12/1999", "Gone;01/01/2000")
	e.want(in+"iconv -f ibm037 host/at/now.txt host/versions/1.txt",
		"name|hired", "ZOÉ|1999365", "AL|2024061", "name|hired", "ZOÉ|1999365", "AL|2024061", "GONE|2000001")
	e.want(in+"readlink host/at/2999-01-01.txt; ls . host", "../versions/2.txt", ".:", "host", "paris", "", "host:", "at", "latest.txt", "tags", "versions")
	e.sh("deltafs cat src/hr/staff --views views.toml --view host --version 1 | cmp - mnt/hr/staff/views/host/versions/1.txt")
	e.sh("cd mnt/hr/staff; for f in latest versions/1 at/now; do cat stream/views/host/$f.txt | cmp - views/host/$f.txt; done")
	e.want("deltafs cat src/hr/staff --views views.toml --view paris --version 1 --where 'id > 1'", "name;hired", "Gone;01/01/2000")
	for _, name := range []string{"host/latest.csv", "host/versions/9.txt", "host/at/now.csv.txt", "host/tags/none.txt", "rome"} {
		e.wantFailure(in+"stat "+name, "No such file")
	}
	e.wantFailure("deltafs cat src/hr/staff --views views.toml --view rome", "the views are host, paris")
}

func TestStatOfAFixedWidthViewReadsNoDataFile(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("views.toml", payrollView)
	e.sh(staffTable + "\nfind src -name '*.parquet' -delete -o -name '*.bin' -delete")
	e.mount("--views", "views.toml")
	e.want("cd mnt/hr/staff/views/payroll; stat -c %s latest.dat versions/{0,1}.dat", "88", "0", "132")
	e.wantFailure("cat mnt/hr/staff/views/payroll/latest.dat", "Input/output error")
}

func TestAMountFollowsItsViewsFile(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.sh(staffTable + "\nprintf '[v]\\nformat = 1' > views.toml")
	e.wantFailure("deltafs mount --views views.toml src mnt", "views.toml: line 2: v.format")
	e.write("views.toml", "[v]\ncolumns = ['age']\n[w]\ntables = ['sales/*']")
	d := e.mount("--views", "views.toml")
	const listed, read = "find mnt -name views -o -name as", "cat mnt/hr/staff/views/v/{latest,versions/2}.csv"
	e.want(listed)
	e.write("views.toml", "[v]\ncolumns = ['id']\nwhere = 'id = 1'")
	e.want(listed+";"+read, "mnt/hr/staff/views", "id", "1", "id", "1")
	e.write("views.toml", "[v]\ncolumns = ['id']\nwhere = 'id = 2'")
	e.want(read, "id", "2", "id", "2")
	e.write("views.toml", "[v]\ncolumns = ['id']\nwhere = 'id = '")
	e.want(read+"; rm views.toml; "+read, "id", "2", "id", "2", "id", "2", "id", "2")
	e.write("views.toml", "[v]\nformat = 'fixed'\ncolumns = ['name']\nwidths = [2]")
	e.wantFailure("cat mnt/hr/staff/views/v/latest.dat", "Input/output error")
	wantPhrases(t, d.log(), "line 3: v.where", "Zoé", "the width is 2")
	e.sh("echo '{' > src/hr/staff/_delta_log/00000000000000000003.json; sync mnt/hr/staff || true")
	e.wantFailure("ls mnt/hr/staff/views/v", "Input/output error")
	e.sh("rm src/hr/staff/_delta_log/00000000000000000003.json; sync mnt/hr/staff")
	e.write("views.toml", "")
	e.want(listed)
}

func TestAsNestsWithOtherWaysAndMakesTables(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.write("views.toml", payrollView+`encoding = "ibm037"
newline = "none"
sign = "overpunch"
types = ["int", "date", "decimal(8,2)", "string"]`)
	e.sh(staffTable)
	e.mount("--views", "views.toml")
	e.sh(`t=mnt/hr/staff; cp $t/views/payroll/versions/1.dat old.dat; gzip -k old.dat
		cp old.dat $t/incoming/as/payroll/upsert/id/; cmp <(sort $t/latest.csv) <(sort $t/versions/1.csv)
		mkdir mnt/copy; for n in 1 2; do cp old.dat.gz mnt/copy/incoming/once/as/payroll/; done
		deltafs append --views views.toml --as payroll src/other old.dat; cmp mnt/{copy,other}/latest.csv`)
	e.want("cat mnt/copy/latest.csv", "id,hired,salary,name", "1,1999-12-31,1234.56,Zoé", "2,2024-03-01,-0.61,Al", "3,2000-01-01,5.00,Gone")
	wantPhrases(t, e.sh(`cd mnt/copy; head -c 50 ~/old.dat > ~/cut.dat; ! cp ~/cut.dat incoming/as/payroll/; ! cp ~/old.dat incoming/as/pay/
		cmp rejected/old.dat ~/old.dat; cat rejected/*.error`), "the record has 7 bytes", `no view "pay"; the views are payroll`)
	e.sh("cd mnt/copy; mv rejected/old.dat incoming/as/payroll/; test $(wc -l < latest.csv) = 7")
	e.wantFailure("deltafs append --as payroll src/other old.dat", "--views")
}
