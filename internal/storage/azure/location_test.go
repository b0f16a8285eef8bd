package azure

import (
	"cmp"
	"strings"
	"testing"
)

func TestWhereALocationLeadsAndWithWhatKey(t *testing.T) {
	const a = "abfss://c@a.dfs.core.windows.net"
	for _, c := range []struct{ location, connection, account, key, want string }{
		{location: "c@a.dfs.core.windows.net/p", want: a + " https://a.blob.core.windows.net "},
		{location: "c@A.Blob.core.windows.net", key: "K", want: a + " https://a.blob.core.windows.net K"},
		{location: "c/p", account: "a", key: "K", want: a + " https://a.blob.core.windows.net K"},
		{location: "c@a.dfs.core.windows.net", account: "other", key: "K", want: a + " https://a.blob.core.windows.net "},
		{location: "c@a.dfs.core.windows.net", connection: "AccountName=other;AccountKey=K;BlobEndpoint=http://h", want: a + " https://a.blob.core.windows.net "},
		{location: "c", connection: "AccountName=a;AccountKey=K==;", key: "second", want: a + " https://a.blob.core.windows.net K=="},
		{location: "c", connection: "BlobEndpoint=https://a.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=S", want: a + " https://a.blob.core.windows.net/ sv=1&sig=S"},
		{location: "c", connection: "BlobEndpoint=http://127.0.0.1:1/a", want: a + " http://127.0.0.1:1/a "},
		{location: "c", connection: "AccountName=a;EndpointSuffix=stack.example", want: "abfss://c@a.dfs.stack.example https://a.blob.stack.example "},
		{location: "c", connection: "UseDevelopmentStorage=true", want: "http://127.0.0.1:10000/devstoreaccount1 Eby8"},
		{location: "My Space@onelake.dfs.fabric.microsoft.com/l.Lakehouse/Tables", want: "https://onelake.blob.fabric.microsoft.com"},
		{location: "c@a.dfs.core.chinacloudapi.cn", want: "https://a.blob.core.chinacloudapi.cn"},
		{location: "c/p", want: "names no account"},
		{location: "a.dfs.core.windows.net/c/p", account: "a", key: "K", want: "comes before the host"},
		{location: "a.blob.core.windows.net/c", want: "comes before the host"},
		{location: "c@a.dfs.example.com", want: "host is not"},
		{location: "c@a.dfs.core.windows.net.example.com", want: "host is not"},
		{location: "c@example.com@a.dfs.core.windows.net", want: "only letters"},
		{location: "c:hunter2@a.dfs.core.windows.net", want: "holds no credentials"},
		{location: "c@a.dfs.core.windows.net?sig=hunter2", want: "holds no credentials"},
		{location: "c@a.dfs.core.windows.net/p?sv=1&sig=hunter2", want: "AZURE_STORAGE_SAS_TOKEN"},
		{location: "c", connection: "hunter2", want: "NAME=VALUE"},
		{location: "c", connection: "AccountKey=hunter2", want: "AccountName"},
		{location: "c", connection: "AccountName=a;BlobEndpoint=https://h?sig=hunter2", want: "BlobEndpoint"},
	} {
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", c.connection)
		t.Setenv("AZURE_STORAGE_ACCOUNT_NAME", c.account)
		t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", c.key)
		t.Setenv("AZURE_STORAGE_SAS_TOKEN", "")
		// New asks nothing of the store, nor of the SDK's chain.
		if _, err := New(c.location, Options{}, nil, nil); err != nil {
			if !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%+v: %v", c, err)
			}
			continue
		}
		env, _ := readEnvironment()
		l, _ := parseLocation(c.location, env)
		k, _ := env.keys(l)
		got := l.root() + " " + env.endpoint(l, Options{}) + " " + cmp.Or(k.AccountKey, k.SASToken)
		if whole := strings.HasPrefix(c.want, "abfss:"); whole && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestKeysOfAnotherAccountAreSaidToBePassedOver(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=other;AccountKey=K")
	t.Setenv("AZURE_STORAGE_ACCOUNT_KEY", "")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "")
	env, _ := readEnvironment()
	if _, origin := env.keys(location{account: "a"}); origin != "the SDK's chain, since AZURE_STORAGE_CONNECTION_STRING is for the account other" {
		t.Error(origin)
	}
}

// FuzzLocation checks that a URL alone leads only to Microsoft's hosts.
func FuzzLocation(f *testing.F) {
	f.Add("c@a.dfs.core.windows.net/p", "AccountName=a;BlobEndpoint=http://h/a")
	f.Add("c@a.blob.x.dfs.core.windows.net", "UseDevelopmentStorage=true")
	f.Fuzz(func(t *testing.T, text, connection string) {
		_, _ = parseConnectionString(connection)
		l, err := parseLocation(text, environment{})
		if err != nil {
			return
		}
		again, err := parseLocation(strings.TrimPrefix(l.root(), "abfss://")+"/"+l.path, environment{})
		if host := strings.TrimPrefix(l.endpoint(), "https://"); err != nil || again != l || strings.ContainsAny(host, `/@:?#\`) {
			t.Fatalf("%q is %+v, and then %+v, %v", text, l, again, err)
		}
	})
}
