//go:build !linux

package main

import "log"

func main() { log.Fatal("a soak needs Linux") }
