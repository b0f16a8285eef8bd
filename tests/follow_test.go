package tests

import "testing"

func TestAppendFollow(t *testing.T) {
	e := newLogEnv(t)
	e.sh(`rows() { until [ "$(deltafs cat src/t | wc -l)" = $(($1 + 1)) ]; do sleep 0.05; done; }
		{ echo 0,x; echo lots,x; rows 1; printf 1,x; } | deltafs append --follow --flush 50ms src/t
		echo 2,x > app.log
		deltafs append --follow --flush 50ms src/t app.log & pid=$!
		rows 3; mv app.log app.log.1; echo 3,x >> app.log.1; echo 4,x > app.log; rows 5
		kill $pid; wait $pid`)
	wantIDs(t, e.src+"/t", 5, "x")
	e.want(`cat stdin.rejected`, "id,note", "lots,x")
	e.wantFailure(`deltafs append --follow --overwrite src/t < app.log`, "--follow", "--overwrite")
	e.wantFailure(`deltafs append --flush 1s src/t < app.log`, "--follow")
}
