// Command gcstool holds what tests and benchmarks need of Google Cloud Storage. It is a
// module of its own, so that its many libraries burden no other build, vet or lint.
//
//	gcstool serve PORT             run fake-gcs-server on loopback, in memory
//	gcstool download BUCKET DIR    fetch the Parquet files from STORAGE_EMULATOR_HOST in turn,
//	                               with Google's parallel downloader, and print the seconds
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"cloud.google.com/go/storage/transfermanager"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "serve":
		log.Fatal(serve("127.0.0.1:" + args[1]))
	case len(args) == 3 && args[0] == "download":
		if err := download(context.Background(), args[1], args[2]); err != nil {
			log.Fatal(err)
		}
	default:
		log.Fatal("usage: gcstool serve PORT | download BUCKET DIR")
	}
}

func serve(address string) error {
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, Scheme: "http", PublicHost: address})
	if err != nil {
		return err
	}
	return http.ListenAndServe(address, server.HTTPHandler())
}

func download(ctx context.Context, bucket, dir string) error {
	if os.Getenv("STORAGE_EMULATOR_HOST") == "" {
		return errors.New("STORAGE_EMULATOR_HOST is not set")
	}
	client, err := storage.NewClient(ctx, option.WithoutAuthentication(), storage.WithJSONReads())
	if err != nil {
		return err
	}
	start := time.Now()
	for objects := client.Bucket(bucket).Objects(ctx, &storage.Query{Delimiter: "/"}); ; {
		object, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			break
		} else if err == nil && strings.HasSuffix(object.Name, ".parquet") {
			err = downloadFile(ctx, client, object, dir)
		}
		if err != nil {
			return err
		}
	}
	fmt.Println(time.Since(start).Seconds())
	return nil
}

func downloadFile(ctx context.Context, client *storage.Client, object *storage.ObjectAttrs, dir string) error {
	downloader, err := transfermanager.NewDownloader(client)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, object.Name))
	if err != nil {
		return err
	}
	err = downloader.DownloadObject(ctx, &transfermanager.DownloadObjectInput{Bucket: object.Bucket, Object: object.Name, Destination: file})
	_, failed := downloader.WaitAndClose()
	return errors.Join(err, failed, file.Close())
}
