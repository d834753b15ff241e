//go:build linux

// Command loopcsi serves the test driver of one node, until it is interrupted. It must run as root.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/berth/berth/internal/loopcsi"
)

func main() {
	var config loopcsi.Config
	socket := flag.String("socket", "", "the Unix socket to serve (required)")
	flag.StringVar(&config.Node, "node", "", "the ID of this node (required)")
	flag.StringVar(&config.Dir, "dir", "", "the directory for images (required)")
	flag.StringVar((*string)(&config.FileSystem), "fs", string(loopcsi.Ext4), "the file system of volumes: ext4 or xfs")
	flag.Int64Var(&config.LimitBytes, "limit", 1<<30, "the most bytes that volumes and snapshots may add up to")
	flag.Parse()
	if *socket == "" {
		log.Fatal("a socket is required")
	}
	err := serve(config, *socket)
	if err != nil {
		log.Fatal(err)
	}
}

func serve(config loopcsi.Config, socket string) error {
	driver, err := loopcsi.New(config)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return driver.Serve(ctx, socket)
}
