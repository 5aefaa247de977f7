package kappa

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPrintingAConfigShowsNoSecret(t *testing.T) {
	const secret = "hunter2"
	token := func(context.Context) (string, error) { return secret, nil }
	keys := &tls.Config{Certificates: []tls.Certificate{{PrivateKey: secret}}}
	for _, sasl := range []SASL{
		Plain("app", secret), SCRAMSHA256("app", secret), SCRAMSHA512("app", secret), Plain("", secret),
		OAuthBearer(token, map[string]string{"key": secret}),
	} {
		cfg := Config{Security: Security{TLS: keys, SASL: sasl}}
		var out strings.Builder
		for _, v := range []any{cfg, &cfg, cfg.Security, sasl} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
				fmt.Fprintf(&out, verb, v)
			}
			slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		}
		assert.NotContains(t, out.String(), secret)
	}
	assert.Equal(t, `TLS, SCRAM-SHA-512 as "app"`, Security{TLS: keys, SASL: SCRAMSHA512("app", secret)}.String())
}

func TestBadSASLSettings(t *testing.T) {
	token := func(context.Context) (string, error) { return "t", nil }
	for want, sasl := range map[string]SASL{
		"an empty user":             Plain("", "p"),
		"an empty password":         SCRAMSHA256("u", ""),
		"a NUL byte":                Plain("u", "p\x00"),
		"a nil token function":      OAuthBearer(nil, nil),
		`an extension named "auth"`: OAuthBearer(token, map[string]string{"auth": "x"}),
	} {
		cfg := Config{Brokers: []string{"localhost:9092"}, Security: Security{SASL: sasl}}
		_, err := cfg.client()
		require.ErrorContains(t, err, "Config.Security.SASL has "+want)
	}
}
