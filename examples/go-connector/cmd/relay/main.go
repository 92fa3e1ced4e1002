// Relay is the smallest host: it starts two plugins with go-plugin's client, as Conduit does, moves
// at least COUNT records from one to the other, stops them, and prints the last position.
//
//	relay COUNT POSITION SOURCE SETTINGS DESTINATION SETTINGS
//
// SETTINGS is a JSON object of strings. POSITION is empty on the first run.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"example.com/go-connector/internal/handshake"
	pb "example.com/go-connector/internal/pb/connector/v2"
)

func main() {
	if len(os.Args) != 7 {
		log.Fatal("usage: relay COUNT POSITION SOURCE SETTINGS DESTINATION SETTINGS")
	}
	count, position := must(strconv.Atoi(os.Args[1])), []byte(os.Args[2])
	source := pb.NewSourcePluginClient(start(os.Args[3]))
	destination := pb.NewDestinationPluginClient(start(os.Args[5]))

	ctx := context.Background()
	must(source.Configure(ctx, &pb.Source_Configure_Request{Config: settings(os.Args[4])}))
	must(destination.Configure(ctx, &pb.Destination_Configure_Request{Config: settings(os.Args[6])}))
	must(source.Open(ctx, &pb.Source_Open_Request{Position: position}))
	must(destination.Open(ctx, &pb.Destination_Open_Request{}))

	running, cancel := context.WithCancel(ctx)
	in, out := must(source.Run(running)), must(destination.Run(running))
	for count > 0 {
		positions := move(in, out)
		count, position = count-len(positions), positions[len(positions)-1]
	}
	must(destination.Stop(ctx, &pb.Destination_Stop_Request{LastPosition: position}))
	cancel()
	must(source.Teardown(ctx, &pb.Source_Teardown_Request{}))
	must(destination.Teardown(ctx, &pb.Destination_Teardown_Request{}))
	plugin.CleanupClients()
	fmt.Printf("%s", position)
}

// move takes one batch to the destination, acks it to the source, and returns its positions.
func move(in pb.SourcePlugin_RunClient, out pb.DestinationPlugin_RunClient) (positions [][]byte) {
	records := must(in.Recv()).Records
	check(out.Send(&pb.Destination_Run_Request{Records: records}))
	for len(positions) < len(records) {
		for _, ack := range must(out.Recv()).Acks {
			if ack.Error != "" || !bytes.Equal(ack.Position, records[len(positions)].Position) {
				check(fmt.Errorf("a record was not acked in its turn: %v", ack))
			}
			positions = append(positions, ack.Position)
		}
	}
	check(in.Send(&pb.Source_Run_Request{AckPositions: positions}))
	return positions
}

func start(executable string) *grpc.ClientConn {
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake.Config,
		Plugins:          plugin.PluginSet{"connector": connector{}},
		Cmd:              exec.Command(executable),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Managed:          true,
	})
	return must(must(client.Client()).Dispense("connector")).(*grpc.ClientConn)
}

type connector struct{ plugin.NetRPCUnsupportedPlugin }

func (connector) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error {
	return errors.New("a host is no server")
}

func (connector) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

func settings(text string) (values map[string]string) {
	check(json.Unmarshal([]byte(text), &values))
	return values
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		plugin.CleanupClients()
		log.Fatal(err)
	}
}
