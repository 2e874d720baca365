// Command etcd is the store behind --api real: one member, which syncs nothing to disk.
// The builds of Debian and conda-forge are too old for kube-apiserver to serve watch-lists from them.
// It is a module of its own, so that nobody else depends on etcd's libraries.
package main

import (
	"flag"
	"log"
	"net/url"

	"go.etcd.io/etcd/pkg/v3/flags"
	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	config := embed.NewConfig()
	config.AddFlags(flag.CommandLine)
	config.Name, config.UnsafeNoFsync, config.LogLevel = embed.DefaultName, true, "warn"
	flag.Parse()
	for name, urls := range map[string]*[]url.URL{
		"listen-client-urls": &config.ListenClientUrls, "advertise-client-urls": &config.AdvertiseClientUrls,
		"listen-peer-urls": &config.ListenPeerUrls, "initial-advertise-peer-urls": &config.AdvertisePeerUrls,
	} {
		*urls = flags.UniqueURLsFromFlag(flag.CommandLine, name)
	}
	server, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(<-server.Err())
}
