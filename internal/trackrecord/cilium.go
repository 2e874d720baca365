package main

func ciliumRows() []row { return nil }
