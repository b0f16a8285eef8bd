package gcs

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

// maxJSONBytes is far more than a page of 1,000 names takes.
const maxJSONBytes = 64 << 20

// object is the part of an object's resource that is used.
type object struct {
	Name       string
	Size       int64 `json:",string"`
	Generation json.Number
	Updated    time.Time
	CRC32C     string
}

func (b *bucket) List(ctx context.Context, r remote.ListRequest) (p remote.Page, err error) {
	query := url.Values{"fields": {"kind,nextPageToken,prefixes,items(name,size,generation,updated)"}, "prettyPrint": {"false"}}
	for name, value := range map[string]string{"prefix": r.Prefix, "delimiter": r.Delimiter, "startOffset": r.After, "pageToken": r.Token} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if r.Limit > 0 {
		query.Set("maxResults", strconv.Itoa(int(r.Limit)))
	}
	var out struct {
		Kind, NextPageToken string
		Prefixes            []string
		Items               []object
	}
	if err := b.decode(ctx, request{method: http.MethodGet, target: b.objects() + "?" + query.Encode()}, &out); err != nil {
		return p, ofBucket(err)
	} else if out.Kind != "storage#objects" {
		return p, errors.New("the answer is not a listing of Google Cloud Storage: check the endpoint")
	}
	if p.Next = out.NextPageToken; p.Next != "" && p.Next == r.Token {
		return p, remote.Permanent{Err: errors.New("the store cut a listing short, and gave no way to continue it")}
	}
	for _, o := range out.Items {
		p.Objects = append(p.Objects, storage.Info{Name: o.Name, Size: o.Size, ModTime: o.Updated, Tag: o.Generation.String()})
	}
	for _, prefix := range out.Prefixes {
		p.Prefixes = append(p.Prefixes, storage.Info{Name: prefix})
	}
	return p, nil
}

// decode sends a request, and reads its answer into out.
func (b *bucket) decode(ctx context.Context, r request, out any) error {
	response, err := b.do(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxJSONBytes))
	if err == nil && out != nil {
		err = json.Unmarshal(body, out)
	}
	if err != nil {
		return fmt.Errorf("the answer cannot be read: %w", err)
	}
	return nil
}

func (b *bucket) Get(ctx context.Context, key string, off, end int64) (remote.Range, error) {
	// Unless gzip is accepted, the store unpacks an object with that Content-Encoding, and ignores the range.
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", off, end-1)}, "Accept-Encoding": {"gzip"}}
	out, err := b.do(ctx, request{method: http.MethodGet, target: b.object(key) + "?alt=media", header: header})
	if err != nil {
		return remote.Range{}, err
	}
	return remote.NewRange(out.Body, off, out.Header.Get("Content-Range"), out.ContentLength, out.Header.Get("X-Goog-Generation"))
}

// Put sends the object with its checksum, as the two parts of one body.
func (b *bucket) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	boundary := rand.Text()
	metadata, _ := json.Marshal(map[string]string{"name": key, "crc32c": spellChecksum(checksum(0, data))}) // strings cannot fail
	head := fmt.Sprintf("--%s\r\nContent-Type: application/json\r\n\r\n%s\r\n--%[1]s\r\nContent-Type: application/octet-stream\r\n\r\n", boundary, metadata)
	tail := "\r\n--" + boundary + "--\r\n"
	var out object
	err := b.decode(ctx, request{
		method: http.MethodPost, target: b.uploadTarget("multipart", key, ifAbsent),
		header: http.Header{"Content-Type": {"multipart/related; boundary=" + boundary}},
		body:   io.MultiReader(strings.NewReader(head), bytes.NewReader(data), strings.NewReader(tail)), length: len(head) + len(data) + len(tail),
	}, &out)
	if err == nil && out.Name == "" {
		return errors.New("the answer does not describe the object: check the endpoint")
	}
	return ofBucket(err)
}

func (b *bucket) uploadTarget(kind, key string, ifAbsent bool) string {
	query := url.Values{"uploadType": {kind}, "name": {key}}
	if ifAbsent {
		query.Set("ifGenerationMatch", "0")
	}
	return "/upload" + b.objects() + "?" + query.Encode()
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.decode(ctx, request{method: http.MethodDelete, target: b.object(key)}, nil)
}

// checksum extends a CRC-32C.
func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

func spellChecksum(sum uint32) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum))
}
