// Package tier holds the substrates, and the contract that all of them keep.
package tier
