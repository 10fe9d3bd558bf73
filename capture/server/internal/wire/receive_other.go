//go:build !linux || !(amd64 || arm64)

package wire

import "net"

// receiver reads without the kernel's timestamps, so bytes are stamped when the read returns.
type receiver struct{}

func (*receiver) attach(*net.TCPConn) {}

func (*receiver) read(conn net.Conn, buffer []byte) (n int, stamp int64, err error) {
	n, err = conn.Read(buffer)
	return n, 0, err
}
