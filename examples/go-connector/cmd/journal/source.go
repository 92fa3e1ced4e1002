package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	pb "example.com/go-connector/internal/pb/connector/v2"
	opencdc "example.com/go-connector/internal/pb/opencdc/v1"
)

const (
	batchBytes   = 1 << 18
	pollInterval = 20 * time.Millisecond
)

// A position is the offset at which the next line begins.
type source struct {
	pb.UnimplementedSourcePluginServer
	path   string
	offset int64

	mu      sync.Mutex
	stopped bool
	last    []byte // the last position of this run, which Stop must name
}

func (s *source) Configure(_ context.Context, request *pb.Source_Configure_Request) (_ *pb.Source_Configure_Response, err error) {
	s.path, err = pathFrom(request.Config)
	return &pb.Source_Configure_Response{}, err
}

func (s *source) Open(_ context.Context, request *pb.Source_Open_Request) (_ *pb.Source_Open_Response, err error) {
	if len(request.Position) > 0 {
		if s.offset, err = strconv.ParseInt(string(request.Position), 10, 64); err != nil {
			return nil, fmt.Errorf("the position %q is not an offset", request.Position)
		}
		if info, err := os.Stat(s.path); err != nil || info.Size() < s.offset {
			return nil, fmt.Errorf("%s no longer reaches the offset %d", s.path, s.offset)
		}
	}
	return &pb.Source_Open_Response{}, nil
}

// Run lasts until the host ends the stream, also after Stop.
func (s *source) Run(stream pb.SourcePlugin_RunServer) error {
	ended := make(chan struct{})
	go func() { // A file has no use for acks, but unread ones would block the host.
		defer close(ended)
		for {
			if _, err := stream.Recv(); err != nil {
				return
			}
		}
	}()
	for {
		records, err := s.next()
		if err != nil {
			return err
		}
		if len(records) > 0 {
			if err := stream.Send(&pb.Source_Run_Response{Records: records}); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ended:
			return nil
		case <-time.After(pollInterval):
		}
	}
}

// next returns the whole lines that are ready, and none after Stop.
func (s *source) next() (records []*opencdc.Record, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil, nil
	}
	file, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	lines := bufio.NewReader(io.NewSectionReader(file, s.offset, math.MaxInt64-s.offset))
	for start := s.offset; s.offset-start < batchBytes; {
		line, err := lines.ReadBytes('\n')
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		record := &opencdc.Record{}
		if err := protojson.Unmarshal(line, record); err != nil {
			return nil, fmt.Errorf("%s at offset %d: %w", s.path, s.offset, err)
		}
		s.offset += int64(len(line))
		s.last = strconv.AppendInt(nil, s.offset, 10)
		record.Position = s.last
		records = append(records, record)
	}
	return records, nil
}

func (s *source) Stop(context.Context, *pb.Source_Stop_Request) (*pb.Source_Stop_Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	return &pb.Source_Stop_Response{LastPosition: s.last}, nil
}

func (s *source) Teardown(context.Context, *pb.Source_Teardown_Request) (*pb.Source_Teardown_Response, error) {
	return &pb.Source_Teardown_Response{}, nil
}
