// Package capacity has the scenarios about full tables, expiry and leaks. They look inside the native
// agent. It exports nothing: they are found through the catalog.
package capacity
