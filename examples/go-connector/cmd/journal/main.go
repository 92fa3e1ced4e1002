// Journal is a connector plugin that keeps records in a file, one line of JSON each.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"example.com/go-connector/internal/handshake"
	config "example.com/go-connector/internal/pb/config/v1"
	pb "example.com/go-connector/internal/pb/connector/v2"
)

func main() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake.Config,
		Plugins:         plugin.PluginSet{"connector": connector{}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			// A message holds a whole batch, which can exceed gRPC's default of 4 MiB.
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
		},
	})
}

type connector struct{ plugin.NetRPCUnsupportedPlugin }

func (connector) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	pb.RegisterSpecifierPluginServer(server, specifier{})
	pb.RegisterSourcePluginServer(server, &source{})
	pb.RegisterDestinationPluginServer(server, &destination{})
	return nil
}

func (connector) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.New("a plugin is no client")
}

type specifier struct {
	pb.UnimplementedSpecifierPluginServer
}

func (specifier) Specify(context.Context, *pb.Specifier_Specify_Request) (*pb.Specifier_Specify_Response, error) {
	parameters := map[string]*config.Parameter{"path": {
		Description: "The journal file.",
		Type:        config.Parameter_TYPE_STRING,
		Validations: []*config.Validation{{Type: config.Validation_TYPE_REQUIRED}},
	}}
	return &pb.Specifier_Specify_Response{Specification: &pb.Specification{
		Name:              "journal",
		Summary:           "Keeps records in a file.",
		Description:       "The destination appends records to a file, and the source follows it.",
		Version:           "v0.1.0",
		Author:            "Headrace",
		SourceParams:      parameters,
		DestinationParams: parameters,
	}}, nil
}

// pathFrom checks the settings, which hosts pass on as the user wrote them.
func pathFrom(settings map[string]string) (string, error) {
	for name := range settings {
		if name != "path" {
			return "", fmt.Errorf("setting %q: is not known", name)
		}
	}
	if settings["path"] == "" {
		return "", errors.New(`setting "path": is required`)
	}
	return settings["path"], nil
}
