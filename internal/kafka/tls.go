package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
)

// secure returns raw with TLS on top, not yet negotiated.
func secure(raw net.Conn, addr string, template *tls.Config) (*socket, *tls.Conn) {
	sock, cfg := &socket{raw: raw}, template.Clone()
	if cfg.ServerName == "" {
		cfg.ServerName, _, _ = net.SplitHostPort(addr)
	}
	cfg.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, err := clientCertificate(template, request)
		sock.anonymous = err == nil && len(cert.Certificate) == 0
		return cert, err
	}
	secured := tls.Client(raw, cfg)
	sock.Conn = secured
	return sock, secured
}

// clientCertificate chooses as crypto/tls does. An empty certificate means none.
func clientCertificate(cfg *tls.Config, request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if cfg.GetClientCertificate != nil {
		return cfg.GetClientCertificate(request)
	}
	for i := range cfg.Certificates {
		if request.SupportsCertificate(&cfg.Certificates[i]) == nil {
			return &cfg.Certificates[i], nil
		}
	}
	return &tls.Certificate{}, nil
}

// The alerts of RFC 8446 by which a peer refuses for good.
var (
	// bad, unsupported, revoked, expired or unknown certificate; unknown CA; access
	// denied; certificate required
	certificateAlerts = []tls.AlertError{42, 43, 44, 45, 46, 48, 49, 116}
	// handshake failure, protocol version, insufficient security
	negotiationAlerts = []tls.AlertError{40, 70, 71}
)

// alerted reports whether the peer sent one of alerts. crypto/tls gives a received
// alert a private type, so the texts are compared.
func alerted(err error, alerts []tls.AlertError) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && slices.ContainsFunc(alerts, func(a tls.AlertError) bool { return a.Error() == op.Err.Error() })
}

const certificateWanted = "it asks for a client certificate, and Config.Security.TLS has none from an authority that it trusts; add one to Certificates"

// tlsFailure returns what err means if it is a refusal by either side, and else nil.
func tlsFailure(addr string, sock *socket, err error) error {
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unauthenticated(addr, "%s", distrust(failed.Err))
	}
	switch badCertificate, noAgreement := alerted(err, certificateAlerts), alerted(err, negotiationAlerts); {
	case sock.anonymous && (badCertificate || noAgreement):
		return unauthenticated(addr, certificateWanted)
	case badCertificate:
		return unauthenticated(addr, "it rejected the client certificate (%v); check its dates, and that the broker's truststore has its authority", err)
	case noAgreement:
		return unauthenticated(addr, "it agrees to none of the TLS versions and cipher suites offered (%v); compare Config.Security.TLS with the broker's ssl settings", err)
	}
	return nil
}

func distrust(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "its certificate is for another name (" + err.Error() + "); use that name in the address or in Config.Security.TLS.ServerName, or reissue the certificate"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "its certificate is not trusted (" + err.Error() + "); add its authority to Config.Security.TLS.RootCAs"
	}
	return "its certificate is not valid (" + err.Error() + "); renew it, or check this host's clock"
}
