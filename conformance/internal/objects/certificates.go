package objects

import (
	"encoding/base64"
	"regexp"

	"github.com/throughline/throughline/conformance/internal/certificate"
)

var certificateVariable = regexp.MustCompile(`\$\((?:certificate|key)\.(([a-z0-9-]+)\.([a-z0-9.-]+))\)`)

// issue adds each $(certificate.NAME.HOSTNAME) and $(key.NAME.HOSTNAME) that the object refers to, in base64.
func (b *Book) issue(object string, variables map[string]string) (err error) {
	for _, match := range certificateVariable.FindAllStringSubmatch(object, -1) {
		pair, issued := b.certificates[match[1]]
		if !issued {
			if pair, err = certificate.New(match[2], match[3]); err != nil {
				return err
			}
			b.certificates[match[1]] = pair
		}
		variables["certificate."+match[1]] = base64.StdEncoding.EncodeToString(pair.Certificate)
		variables["key."+match[1]] = base64.StdEncoding.EncodeToString(pair.Key)
	}
	return nil
}
