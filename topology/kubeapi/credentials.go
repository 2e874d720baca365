package kubeapi

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"
)

// ServiceAccountDir is where client-go's in-cluster configuration looks, with /var/run resolved.
const ServiceAccountDir = "/run/secrets/kubernetes.io/serviceaccount"

// Credentials let a program reach an API on 127.0.0.1 as a pod would. The token is no secret, since nothing checks it.
type Credentials struct {
	Certificate tls.Certificate
	// Files belong in ServiceAccountDir.
	Files map[string][]byte
}

// NewCredentials makes a certificate that is its own authority.
func NewCredentials() (*Credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	template.Subject.CommonName = "kubernetes"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &Credentials{
		Certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
		Files: map[string][]byte{
			"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), "token": []byte("throughline"), "namespace": []byte("kube-system"),
		},
	}, err
}
