// Package handshake holds what a host and a plugin must agree on before any call.
package handshake

import "github.com/hashicorp/go-plugin"

// Config is the same for every connector plugin.
var Config = plugin.HandshakeConfig{
	ProtocolVersion:  2,
	MagicCookieKey:   "CONDUIT_PLUGIN_MAGIC_COOKIE",
	MagicCookieValue: "204e8e812c3a1bb73b838928c575b42a105dd2e9aa449be481bc4590486df53f",
}
