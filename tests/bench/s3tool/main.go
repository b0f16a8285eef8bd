// Command s3tool holds what the S3 benchmark needs beside deltafs. The server
// and its keys come from the standard AWS variables.
//
//	s3tool proxy DELAY            serve on loopback, print the URL, and delay each request;
//	                              /_fetched gives the bytes of the answers since it was last asked
//	s3tool upload BUCKET DIR      make the bucket, and copy the directory into it
//	s3tool download BUCKET DIR    fetch the Parquet files in turn with the SDK's
//	                              parallel downloader, and print the seconds
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	endpoint := os.Getenv("AWS_ENDPOINT_URL")
	if endpoint == "" {
		return errors.New("AWS_ENDPOINT_URL is not set")
	}
	if len(args) == 2 && args[0] == "proxy" {
		return proxy(endpoint, args[1])
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired))
	switch {
	case err != nil:
		return err
	case len(args) == 3 && args[0] == "upload":
		return upload(ctx, s3.NewFromConfig(cfg), args[1], args[2])
	case len(args) == 3 && args[0] == "download":
		return download(ctx, s3.NewFromConfig(cfg), args[1], args[2])
	}
	return errors.New("usage: s3tool proxy DELAY | upload BUCKET DIR | download BUCKET DIR")
}

func proxy(endpoint, delayText string) error {
	upstream, err := url.Parse(endpoint)
	if err != nil {
		return err
	}
	delay, err := time.ParseDuration(delayText)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	var fetched atomic.Int64
	forward := &httputil.ReverseProxy{
		Transport:  &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true},
		BufferPool: &buffers{sync.Pool{New: func() any { return new([bufferBytes]byte) }}},
		Rewrite: func(r *httputil.ProxyRequest) {
			time.Sleep(delay)
			r.SetURL(upstream)
			r.Out.Host = r.In.Host // which is signed
		},
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method == http.MethodGet {
				fetched.Add(max(r.ContentLength, 0)) // all of it, even if the client hangs up
			}
			return nil
		},
	}
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/_fetched" { // no bucket can have that name
			fmt.Fprintln(w, fetched.Swap(0))
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
}

// bufferBytes is large, so that the proxy takes little of the processors.
const bufferBytes = 256 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte     { return b.pool.Get().(*[bufferBytes]byte)[:] }
func (b *buffers) Put(used []byte) { b.pool.Put((*[bufferBytes]byte)(used)) }

func upload(ctx context.Context, client *s3.Client, bucket, dir string) error {
	if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &name, Body: file})
		return err
	})
}

func download(ctx context.Context, client *s3.Client, bucket, dir string) error {
	start := time.Now()
	listing, err := client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &bucket, Delimiter: new("/")})
	if err != nil {
		return err
	}
	downloader := manager.NewDownloader(client)
	for _, object := range listing.Contents {
		if !strings.HasSuffix(*object.Key, ".parquet") {
			continue
		}
		file, err := os.Create(filepath.Join(dir, *object.Key))
		if err != nil {
			return err
		}
		_, err = downloader.Download(ctx, file, &s3.GetObjectInput{Bucket: &bucket, Key: object.Key})
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	fmt.Println(time.Since(start).Seconds())
	return nil
}
