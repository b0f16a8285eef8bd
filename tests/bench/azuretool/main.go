// Command azuretool holds what the Azure benchmark needs beside deltafs. The server
// and its key come from AZURE_STORAGE_CONNECTION_STRING.
//
//	azuretool create CONTAINER          make the container
//	azuretool download CONTAINER DIR    fetch the Parquet files in turn with the SDK's
//	                                    parallel downloader, and print the seconds
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	create := len(args) == 2 && args[0] == "create"
	if !create && (len(args) != 3 || args[0] != "download") {
		return errors.New("usage: azuretool create CONTAINER | download CONTAINER DIR")
	}
	client, err := container.NewClientFromConnectionString(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), args[1], nil)
	if err != nil {
		return err
	} else if create {
		_, err = client.Create(ctx, nil)
		return err
	}
	return download(ctx, client, args[2])
}

func download(ctx context.Context, client *container.Client, dir string) error {
	start := time.Now()
	listing, err := client.NewListBlobsHierarchyPager("/", nil).NextPage(ctx)
	if err != nil {
		return err
	}
	for _, blob := range listing.Segment.BlobItems {
		if !strings.HasSuffix(*blob.Name, ".parquet") {
			continue
		}
		file, err := os.Create(filepath.Join(dir, *blob.Name))
		if err != nil {
			return err
		}
		_, err = client.NewBlobClient(*blob.Name).DownloadFile(ctx, file, nil)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	fmt.Println(time.Since(start).Seconds())
	return nil
}
