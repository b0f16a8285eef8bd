package gcs

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/deltafs/deltafs/internal/storage"
	"github.com/deltafs/deltafs/internal/storage/remote"
)

// chunkUnit divides the length of each chunk but the last.
const chunkUnit = 256 << 10

// upload is a resumable upload. Google's other way to send a large object, in
// parallel parts, takes no condition.
type upload struct {
	session string // a path and query, with which anyone could finish the upload
	size    int64  // of the parts that the store has taken
	sum     uint32 // of those
	tail    []byte // the end of the last part, which only the final request may carry
}

// PartsInOrder implements remote.Sequential.
func (*bucket) PartsInOrder() {}

func (b *bucket) StartUpload(ctx context.Context, key string) (string, error) {
	const metadata = `{"contentType":"application/octet-stream"}`
	response, err := b.do(ctx, request{
		method: http.MethodPost, target: b.uploadTarget("resumable", key, true),
		header: http.Header{"Content-Type": {"application/json"}}, body: strings.NewReader(metadata), length: len(metadata),
	})
	if err != nil {
		return "", ofBucket(err)
	}
	defer response.Body.Close()
	session, err := url.Parse(response.Header.Get("Location"))
	if err != nil || !session.Query().Has("upload_id") {
		return "", errors.New("the answer names no upload")
	}
	// Whatever host the answer names, the token goes only to the endpoint.
	id := rand.Text()
	b.uploads.Store(id, &upload{session: "/upload" + b.objects() + "?" + session.RawQuery})
	return id, nil
}

func (b *bucket) upload(id string) *upload {
	u, _ := b.uploads.Load(id)
	return u.(*upload)
}

func (b *bucket) PutPart(ctx context.Context, _, id string, _ int, data []byte) (string, error) {
	u, whole := b.upload(id), len(data)/chunkUnit*chunkUnit
	// The store may keep less than it is sent, and ignores what it already has.
	for done := 0; done < whole; {
		err := b.decode(ctx, u.chunk(u.size+int64(done), data[done:whole], "*"), nil)
		if statusOf(err) != http.StatusPermanentRedirect {
			return "", uploadError(err)
		}
		switch held := heldBytes(err) - u.size; {
		case held < 0:
			return "", lost(errors.New("it no longer has the earlier parts"))
		case held <= int64(done):
			return "", errors.New("the store kept nothing of a part")
		default:
			done = int(held)
		}
	}
	u.size, u.sum, u.tail = u.size+int64(whole), checksum(u.sum, data[:whole]), slices.Clone(data[whole:])
	return "", nil
}

func (b *bucket) CompleteUpload(ctx context.Context, key, id string, _ []string) error {
	u := b.upload(id)
	size, sum := u.size+int64(len(u.tail)), spellChecksum(checksum(u.sum, u.tail))
	last := u.chunk(u.size, u.tail, strconv.FormatInt(size, 10))
	last.header.Set("X-Goog-Hash", "crc32c="+sum)
	var made object
	switch err := b.decode(ctx, last, &made); {
	case statusOf(err) == http.StatusPermanentRedirect:
		return errors.New("the store has not kept all of the last part")
	case statusOf(err) == http.StatusBadRequest: // as for a wrong checksum
		return lost(err)
	case err != nil:
		return uploadError(err)
	case made.Size != size || made.CRC32C != "" && made.CRC32C != sum:
		// Google checks the sum, but an emulator may keep a repeated part twice.
		wrong := request{method: http.MethodDelete, target: b.object(key) + "?ifGenerationMatch=" + made.Generation.String()}
		if err := b.decode(ctx, wrong, nil); err != nil {
			return remote.Permanent{Err: errors.New("the store made an object of other bytes than it was sent")}
		}
		return lost(errors.New("it put the parts together wrongly"))
	}
	b.uploads.Delete(id)
	return nil
}

func (b *bucket) AbortUpload(ctx context.Context, _, id string) error {
	u, found := b.uploads.LoadAndDelete(id)
	if !found {
		return nil // one attempt is enough: the store discards an upload after a week
	}
	return b.decode(ctx, request{method: http.MethodDelete, target: u.(*upload).session}, nil)
}

// chunk returns the request that sends data at an offset. Total is the object's size, or "*" while more is to come.
func (u *upload) chunk(off int64, data []byte, total string) request {
	span := "*"
	if len(data) > 0 {
		span = fmt.Sprintf("%d-%d", off, off+int64(len(data))-1)
	}
	header := http.Header{"Content-Range": {"bytes " + span + "/" + total}}
	return request{method: http.MethodPut, target: u.session, header: header, body: bytes.NewReader(data), length: len(data)}
}

// heldBytes returns how much of an upload the store has, by its answer "308 Resume Incomplete".
func heldBytes(incomplete error) int64 {
	a, _ := errors.AsType[*answer](incomplete)
	last, err := strconv.ParseInt(strings.TrimPrefix(a.header.Get("Range"), "bytes=0-"), 10, 64)
	if err != nil {
		return 0
	}
	return last + 1
}

// uploadError interprets an answer that is not the one expected.
func uploadError(err error) error {
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusGone {
		return lost(err)
	} else if err == nil {
		return remote.Permanent{Err: errors.New("the store ended an upload before its last part")}
	}
	return err
}

func lost(cause error) error {
	return remote.Permanent{Err: fmt.Errorf("%w: %s", storage.ErrUploadLost, cause.Error())}
}
