//go:build amd64 || arm64

package wire

import (
	"net"
	"testing"
	"time"
)

func TestBytesKeepTheirArrivalTimeWhileTheyWait(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := dial(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	stamped := conn.(*stampedConn)
	// The kernel turns stamping on in the background, so the first bytes may have no stamp.
	for range 200 {
		written := time.Since(epoch)
		if _, err := server.Write([]byte("x")); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
		reading := time.Since(epoch)
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		if arrived := time.Duration(stamped.arrived.Load()); written <= arrived && arrived < reading {
			return
		}
	}
	if stamped.receiver.raw == nil || stamped.receiver.control.Type == 0 {
		t.Skip("this kernel gives no receive timestamps")
	}
	t.Error("bytes were stamped when they were read")
}
