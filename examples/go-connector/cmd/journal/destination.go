package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protojson"

	pb "example.com/go-connector/internal/pb/connector/v2"
)

type destination struct {
	pb.UnimplementedDestinationPluginServer
	path string
	file *os.File
}

func (d *destination) Configure(_ context.Context, request *pb.Destination_Configure_Request) (_ *pb.Destination_Configure_Response, err error) {
	d.path, err = pathFrom(request.Config)
	return &pb.Destination_Configure_Response{}, err
}

func (d *destination) Open(context.Context, *pb.Destination_Open_Request) (_ *pb.Destination_Open_Response, err error) {
	if d.file, err = os.OpenFile(d.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	return &pb.Destination_Open_Response{}, errors.Join(d.dropTornLine(), d.syncFolder())
}

// dropTornLine removes what a crash left of a line. It was never acked, so it comes again.
func (d *destination) dropTornLine() error {
	content, err := io.ReadAll(d.file)
	if err != nil {
		return err
	}
	return d.file.Truncate(int64(bytes.LastIndexByte(content, '\n') + 1))
}

// syncFolder makes the name of a new file durable.
func (d *destination) syncFolder() error {
	folder, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Run answers every record, in order, once it is on the disk.
func (d *destination) Run(stream pb.DestinationPlugin_RunServer) error {
	defer d.file.Close()
	for {
		request, err := stream.Recv()
		if err != nil {
			return nil // the host has ended the stream
		}
		var lines []byte
		response := &pb.Destination_Run_Response{}
		for _, record := range request.Records {
			ack := &pb.Destination_Run_Response_Ack{Position: record.Position}
			if line, err := protojson.Marshal(record); err != nil {
				ack.Error = err.Error()
			} else {
				lines = append(append(lines, line...), '\n')
			}
			response.Acks = append(response.Acks, ack)
		}
		// A failing disk is not the records' fault, so it ends the stream and rejects nothing.
		if _, err := d.file.Write(lines); err != nil {
			return err
		}
		if err := d.file.Sync(); err != nil {
			return err
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

// Stop has nothing to flush: Run holds no record back, and goes on until the host ends it.
func (d *destination) Stop(context.Context, *pb.Destination_Stop_Request) (*pb.Destination_Stop_Response, error) {
	return &pb.Destination_Stop_Response{}, nil
}

func (d *destination) Teardown(context.Context, *pb.Destination_Teardown_Request) (*pb.Destination_Teardown_Response, error) {
	return &pb.Destination_Teardown_Response{}, nil
}
