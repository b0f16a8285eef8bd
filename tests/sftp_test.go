package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

const sftpServer = "/usr/lib/openssh/sftp-server"

func newSFTPEnv(t *testing.T) dropEnv {
	t.Helper()
	testkit.Tool(t, "sftp")
	testkit.Tool(t, sftpServer)
	e := newDropEnv(t)
	e.vars = append(e.vars, "sftp=sftp -b - -D "+sftpServer)
	return e
}

func TestSFTPUploadsAndDownloads(t *testing.T) {
	t.Parallel()
	needRoot(t, "to inspect sftp-server, which hides its descriptors")
	e := newSFTPEnv(t)
	e.sh(`$sftp <<< "put -p good.csv $in/"`)
	e.wantFailure(`$sftp <<< "put bad.csv $in/"`)
	// Without -l the client asks for the POSIX rename. With it, the server tries link(2) first.
	e.sh(`$sftp <<< "put good.csv $in/a.part"$'\n'"rename $in/a.part $in/a.csv"`)
	e.sh(`$sftp <<< "put good.csv $in/b.part"$'\n'"rename -l $in/b.part $in/b.csv"`)
	e.wantTable("3", "1,one", "2,two", "1,one", "2,two", "1,one", "2,two")
	e.sh(`$sftp <<< "get mnt/t/versions/1.tsv out"; tr , '\t' < good.csv | cmp - out; test -e $rej/bad.csv.error`)
}

// The server closes its files when the client goes, as if the upload were whole.
func TestCutSFTPUploadCommitsNothingUnderATemporaryName(t *testing.T) {
	t.Parallel()
	e := newSFTPEnv(t)
	e.write("long.csv", "id,name\n"+strings.Repeat("1,one\n", 50_000))
	e.sh(fmt.Sprintf(`printf '#!/bin/sh\ndd bs=1 count=100000 status=none | %s\n' > cut-server; chmod +x cut-server`, sftpServer))
	e.wantFailure(`sftp -B 4096 -b - -D ./cut-server <<< "put long.csv $in/f.part"$'\n'"rename $in/f.part $in/f.csv"`)
	e.sh(`test -s $in/f.part`)
	e.wantTable("0")
}
