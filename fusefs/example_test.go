package fusefs_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/deltafs/deltafs/fusefs"
)

// Serve a directory of tables until Ctrl-C, or until it is unmounted from outside.
func ExampleMount() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	server, err := fusefs.Mount(ctx, "/data/lake", "/mnt/lake", fusefs.Options{ReadOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	context.AfterFunc(ctx, func() {
		if err := server.Unmount(); err != nil {
			log.Print(err)
		}
	})
	server.Wait()
}

func ExampleLocate() {
	if at, ok := fusefs.Locate("/"); ok {
		fmt.Println("the table", at.Dir, "of", at.Source)
	} else {
		fmt.Println("not in a mount")
	}
	// Output: not in a mount
}
