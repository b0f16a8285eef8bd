package unity

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltafs/deltafs/internal/testkit"
)

const testProfiles = `; a comment
[DEFAULT]
host = https://default.example.com/?o=123
token = SECRET-default

[robot]
host          = Robot.example.com:443
client_id     = robot
client_secret = SECRET#robot ; a comment

[bare]
host = https://bare.example.com

[browser]
host = https://browser.example.com
auth_type = databricks-cli

[both]
host = https://both.example.com
token = SECRET-both
client_id = both
client_secret = SECRET
auth_type = pat
`

func TestEachLoginGoesOnlyToItsOwnHost(t *testing.T) {
	for _, c := range []struct {
		env, file string
		opts      Options
		want      string // host, token, client id and secret; or part of an error
	}{
		{want: "https://default.example.com SECRET-default"},
		{env: "HOST=env.example.com TOKEN=SECRET-env", want: "https://env.example.com SECRET-env"},
		{env: "HOST=env.example.com TOKEN=SECRET-env", file: "SECRET", want: "https://env.example.com SECRET-env"},
		{env: "HOST=http://env.example.com:8080/", want: "http://env.example.com:8080"},
		{env: "HOST=default.example.com", want: "https://default.example.com SECRET-default"},
		{env: "HOST=env.example.com CLIENT_ID=id CLIENT_SECRET=SECRET", want: "https://env.example.com id SECRET"},
		{env: "CONFIG_PROFILE=robot", want: "https://robot.example.com robot SECRET#robot"},
		{env: "CONFIG_PROFILE=robot TOKEN=SECRET-env", want: "https://robot.example.com robot SECRET#robot"},
		{env: "CONFIG_PROFILE=bare", want: "https://bare.example.com"},
		{env: "CONFIG_PROFILE=bare TOKEN=SECRET-env", want: "https://bare.example.com SECRET-env"},
		{env: "CONFIG_PROFILE=both", want: "https://both.example.com SECRET-both"},
		{env: "HOST=env.example.com TOKEN=SECRET-env", opts: Options{Profile: "bare"}, want: "https://bare.example.com"},
		{env: "HOST=env.example.com TOKEN=SECRET-env", opts: Options{Host: "other.example.com"}, want: "https://other.example.com"},
		{env: "TOKEN=SECRET-env", file: "\n", opts: Options{Host: "other.example.com"}, want: "https://other.example.com"},
		{env: "HOST=env.example.com TOKEN=SECRET-env", opts: Options{Host: "env.example.com"}, want: "https://env.example.com SECRET-env"},
		{env: "HOST=env.example.com TOKEN=SECRET-env", opts: Options{Host: "default.example.com"}, want: "https://default.example.com SECRET-default"},
		{env: "HOST=:bad", opts: Options{Host: "own.example.com", Token: "SECRET-own"}, want: "https://own.example.com SECRET-own"},

		{file: "\n", want: "set DATABRICKS_HOST"},
		{env: "CONFIG_PROFILE=none", want: `has no profile "none"`},
		{env: "CONFIG_PROFILE=browser", want: `auth_type "databricks-cli"`},
		{env: "CONFIG_PROFILE=robot HOST=env.example.com", want: "unset one"},
		{env: "HOST=https://me:SECRET@example.com", want: "must have the form"},
		{env: "HOST=example.com CLIENT_SECRET=SECRET", want: "go together"},
		{env: "HOST=example.com TOKEN=SECRET CLIENT_ID=id CLIENT_SECRET=SECRET", want: "keep one"},
		{env: "HOST=example.com TOKEN=SECRETé", want: "a character"},
		{file: "[DEFAULT]\nSECRET\n", want: "has a line"},
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		if c.file == "" {
			c.file = testProfiles
		}
		testkit.Must(t, os.WriteFile(filepath.Join(home, ".databrickscfg"), []byte(c.file), 0o600))
		for _, variable := range strings.Fields("HOST TOKEN CLIENT_ID CLIENT_SECRET CONFIG_PROFILE CONFIG_FILE " + c.env) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv("DATABRICKS_"+name, value)
		}
		l, err := findLogin(c.opts)
		got := strings.Join(strings.Fields(fmt.Sprintln(l.host, l.token, l.clientID, l.clientSecret)), " ")
		if strings.HasPrefix(c.want, "http") {
			if err != nil || got != c.want {
				t.Errorf("%s %+v: got %q, %v; want %q", c.env, c.opts, got, err, c.want)
			}
		} else if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(strings.ReplaceAll(err.Error(), "_SECRET", ""), "SECRET") {
			t.Errorf("%s: got %q, %v; want an error with %q and no secret", c.env, got, err, c.want)
		}
	}
}
