package unitytest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	apiRoot   = "/api/2.1/unity-catalog"
	deltaPath = "/v1/catalogs/{catalog}/schemas/{schema}/tables/{table}"
	pageSize  = 100
	// commitsPageSize is less than the real server's, so that short tests meet a second page.
	commitsPageSize = 2
	someTime        = 1_700_000_000_000
)

type object = map[string]any

// refusal is an error, with its names in the main API and in the Delta API.
type refusal struct {
	status                   int
	code, deltaType, message string
}

func invalid(message string) refusal {
	return refusal{http.StatusBadRequest, "INVALID_ARGUMENT", "InvalidParameterValueException", message}
}

func denied(message string) refusal {
	return refusal{http.StatusForbidden, "PERMISSION_DENIED", "PermissionDeniedException", message}
}

func missing(name string) refusal {
	kind := []string{"Catalog", "Schema", "Table"}[min(strings.Count(name, "."), 2)]
	return refusal{http.StatusNotFound, strings.ToUpper(kind) + "_NOT_FOUND", "NoSuch" + kind + "Exception", kind + " not found: " + name}
}

func (c *Catalog) api() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /oidc/v1/token", c.signIn)
	for pattern, answer := range map[string]func(*http.Request) any{
		"GET /catalogs":                           func(r *http.Request) any { return c.list(r, "catalogs") },
		"GET /schemas":                            func(r *http.Request) any { return c.list(r, "schemas", "catalog_name") },
		"GET /tables":                             func(r *http.Request) any { return c.list(r, "tables", "catalog_name", "schema_name") },
		"GET /catalogs/{name}":                    func(r *http.Request) any { return c.get(r.PathValue("name"), 1) },
		"GET /schemas/{name}":                     func(r *http.Request) any { return c.get(r.PathValue("name"), 2) },
		"GET /tables/{name}":                      func(r *http.Request) any { return c.get(r.PathValue("name"), 3) },
		"POST /temporary-table-credentials":       c.credentials,
		"GET /delta/preview/commits":              c.previewCommits,
		"GET /delta/v1/config":                    c.deltaConfig,
		"GET /delta" + deltaPath:                  c.deltaTable,
		"GET /delta" + deltaPath + "/credentials": c.deltaCredentials,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " "+apiRoot, 1), func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, answer) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		c.requests = append(c.requests, r.Method+" "+strings.TrimPrefix(r.URL.Path, apiRoot))
		intercept := c.settings.Intercept
		c.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			mux.ServeHTTP(w, r)
		}
	})
}

// serve sends what answer returns, which may be a refusal.
func (c *Catalog) serve(w http.ResponseWriter, r *http.Request, answer func(*http.Request) any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	deltaAPI := strings.HasPrefix(r.URL.Path, apiRoot+"/delta/v1/")
	if deltaAPI && c.settings.NoDeltaAPI {
		http.NotFound(w, r)
		return
	}
	var body any = refusal{http.StatusUnauthorized, "UNAUTHENTICATED", "NotAuthorizedException", "Invalid access token."}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && time.Now().Before(c.tokens[token]) {
		body = answer(r)
	}
	switch no, refused := body.(refusal); {
	case refused && deltaAPI:
		reply(w, no.status, object{"error": object{"type": no.deltaType, "code": no.status, "message": no.message}})
	case refused:
		details := []object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": no.code}}
		reply(w, no.status, object{"error_code": no.code, "message": no.message, "details": details})
	default:
		reply(w, http.StatusOK, body)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// signIn is Databricks's endpoint for OAuth with a client id and secret.
func (c *Catalog) signIn(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, secret, _ := r.BasicAuth()
	if cmp.Or(id, r.PostFormValue("client_id")) != ClientID || cmp.Or(secret, r.PostFormValue("client_secret")) != ClientSecret ||
		r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "all-apis" {
		reply(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_id": "0", "error_description": "Client authentication failed"})
		return
	}
	token := Token + "-" + rand.Text()
	c.tokens[token] = time.Now().Add(c.lifetime())
	reply(w, http.StatusOK, object{"access_token": token, "token_type": "Bearer", "expires_in": c.lifetime().Round(time.Second).Seconds()})
}

// RevokeTokens ends the tokens that were given for the client id.
func (c *Catalog) RevokeTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.tokens, func(token string, _ time.Time) bool { return token != Token })
}

// list cuts a page before it takes out what the user may not see, so a page can be empty and not the last.
func (c *Catalog) list(r *http.Request, collection string, parents ...string) any {
	query := r.URL.Query()
	var parts []string
	for _, key := range parents {
		if !query.Has(key) {
			return invalid("Mandatory parameter is missing: " + key)
		}
		parts = append(parts, query.Get(key))
	}
	folder := strings.Join(parts, ".")
	size, err := strconv.Atoi(cmp.Or(query.Get("max_results"), "0"))
	if err != nil || size < 0 {
		return invalid("maxResults must be greater than or equal to 0")
	} else if c.folders[folder] == nil {
		return missing(folder)
	}
	size = min(cmp.Or(size, pageSize), pageSize)
	after := query.Get("page_token")
	names := slices.DeleteFunc(slices.Collect(maps.Keys(c.folders[folder])), func(name string) bool { return name <= after })
	slices.Sort(names)
	page, items := object{"next_page_token": nil}, []object{}
	if len(names) >= size {
		names, page["next_page_token"] = names[:size], names[size-1]
	}
	for _, name := range names {
		if item, visible := c.get(strings.TrimPrefix(folder+"."+name, "."), len(parts)+1).(object); visible {
			items = append(items, item)
		}
	}
	page[collection] = items
	return page
}

func (c *Catalog) get(name string, depth int) any {
	parts := strings.Split(name, ".")
	if len(parts) != depth {
		return invalid("Invalid name: " + name)
	}
	info := object{"name": parts[depth-1], "full_name": name, "created_at": someTime, "updated_at": someTime, "properties": object{}}
	if depth > 1 {
		info["catalog_name"] = parts[0]
	}
	switch table := c.tables[name]; {
	case table == nil && c.folders[name] == nil:
		return missing(name)
	case table == nil:
	case table.Hidden:
		return denied("Access denied.")
	default:
		maps.Copy(info, object{
			"schema_name": parts[1], "table_id": table.id, "table_type": table.Type, "columns": []object{}, "properties": table.properties(),
		})
		if table.Type != "VIEW" {
			info["data_source_format"], info["storage_location"] = table.Format, table.Location
		}
	}
	return info
}

func (t *Table) properties() object {
	if !t.CatalogManaged {
		return object{}
	}
	return object{"delta.feature.catalogManaged": "supported", "io.unitycatalog.tableId": t.id}
}

// requestByID is the body of a request that names a table by its id.
type requestByID struct {
	ID        string `json:"table_id"`
	Operation string `json:"operation"`
	URI       string `json:"table_uri"`
	Start     *int64 `json:"start_version"`
}

// withTableByID answers with f, if the body names a table that the user can see.
func (c *Catalog) withTableByID(r *http.Request, f func(string, *Table, requestByID) any) any {
	var request requestByID
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || r.Header.Get("Content-Type") != "application/json" {
		return invalid("The body is not JSON.")
	}
	for name, table := range c.tables {
		if table.id == request.ID && table.Hidden {
			return denied("Access denied.")
		} else if table.id == request.ID {
			return f(name, table, request)
		}
	}
	return refusal{status: http.StatusNotFound, code: "TABLE_NOT_FOUND", message: "Table not found: " + request.ID}
}

func (c *Catalog) credentials(r *http.Request) any {
	return c.withTableByID(r, func(name string, table *Table, request requestByID) any {
		if table.Type == "MANAGED" && c.settings.DeltaAPIOnly {
			return invalid("This endpoint is disabled for MANAGED Delta tables.")
		}
		return c.lend(name, table, request.Operation, func(l *Loan) any {
			answer := object{"expiration_time": l.expires.UnixMilli(), "url": table.Location}
			switch l.cloud() {
			case "s3":
				answer["aws_temp_credentials"] = object{"access_key_id": l.Secret, "secret_access_key": l.Secret, "session_token": l.Secret}
			case "abfs":
				answer["azure_user_delegation_sas"] = object{"sas_token": l.sas()}
			case "gs":
				answer["gcp_oauth_token"] = object{"oauth_token": l.Secret}
			default:
				return object{}
			}
			return answer
		})
	})
}

func (c *Catalog) previewCommits(r *http.Request) any {
	return c.withTableByID(r, func(_ string, table *Table, request requestByID) any {
		if request.Start == nil || request.URI != table.Location || table.Type != "MANAGED" {
			return invalid("It takes start_version, and the table_uri of a managed table.")
		}
		commits := []object{}
		for _, commit := range table.Commits {
			if commit.Version >= *request.Start && len(commits) < commitsPageSize {
				commits = append(commits, commit.object("_"))
			}
		}
		slices.Reverse(commits)
		return object{"commits": commits, "latest_table_version": table.Latest}
	})
}

func (c Commit) object(separator string) object {
	return object{
		"version": c.Version, "timestamp": someTime, "file" + separator + "name": c.File, "file" + separator + "size": c.Size,
		"file" + separator + "modification" + separator + "timestamp": someTime,
	}
}

func (c *Catalog) deltaConfig(r *http.Request) any {
	if query := r.URL.Query(); !query.Has("catalog") || query.Get("protocol-versions") != "1.0" {
		return invalid("It takes a catalog, and protocol version 1.0.")
	} else if c.folders[query.Get("catalog")] == nil {
		return missing(query.Get("catalog"))
	}
	return object{"protocol-version": "1.0", "endpoints": []string{"GET " + deltaPath, "GET " + deltaPath + "/credentials"}}
}

// withTableByName is withTableByID for the Delta API.
func (c *Catalog) withTableByName(r *http.Request, f func(string, *Table) any) any {
	name := r.PathValue("catalog") + "." + r.PathValue("schema") + "." + r.PathValue("table")
	switch table := c.tables[name]; {
	case table == nil:
		return missing(name)
	case table.Hidden:
		return denied("Access denied.")
	case table.Format != "DELTA" || table.Type == "VIEW":
		return refusal{status: http.StatusBadRequest, deltaType: "UnsupportedTableFormatException", message: "Not a Delta table: " + name}
	default:
		return f(name, table)
	}
}

func (c *Catalog) deltaTable(r *http.Request) any {
	return c.withTableByName(r, func(_ string, table *Table) any {
		answer := object{"metadata": object{
			"etag": table.id, "table-type": table.Type, "table-uuid": table.id, "location": table.Location, "properties": table.properties(),
			"created-time": someTime, "updated-time": someTime, "columns": object{"type": "struct", "fields": []object{}},
		}}
		if table.CatalogManaged {
			commits := []object{}
			for _, commit := range slices.Backward(table.Commits) {
				commits = append(commits, commit.object("-"))
			}
			answer["commits"], answer["latest-table-version"] = commits, table.Latest
		}
		return answer
	})
}

func (c *Catalog) deltaCredentials(r *http.Request) any {
	return c.withTableByName(r, func(name string, table *Table) any {
		return c.lend(name, table, r.URL.Query().Get("operation"), func(l *Loan) any {
			config := map[string]object{
				"s3":   {"s3.access-key-id": l.Secret, "s3.secret-access-key": l.Secret, "s3.session-token": l.Secret},
				"abfs": {"azure.sas-token": l.sas()},
				"gs":   {"gcs.oauth-token": l.Secret},
			}[l.cloud()]
			return object{"storage-credentials": []object{
				{"prefix": table.Location, "operation": l.Operation, "expiration-time-ms": l.expires.UnixMilli(), "config": config},
			}}
		})
	})
}
