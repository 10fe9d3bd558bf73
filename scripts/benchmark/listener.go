//go:build linux

package main

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// stampedListener's connections know when the kernel received a request,
// so that the replay server's own queue is not taken for a client's error.
type stampedListener struct{ net.Listener }

func listenStamped() (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		_ = raw.Control(func(fd uintptr) {
			err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET,
				syscall.SO_TIMESTAMPNS, 1)
		})
		return err
	}}
	listener, err := config.Listen(context.Background(), "tcp", "127.0.0.1:0")
	return stampedListener{listener}, err
}

func (l stampedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	raw, err := conn.(*net.TCPConn).SyscallConn()
	return &stampedConn{Conn: conn, raw: raw}, err
}

type stampedConn struct {
	net.Conn
	raw   syscall.RawConn
	stamp atomic.Int64 // Unix nanoseconds
}

func (c *stampedConn) received() time.Time { return time.Unix(0, c.stamp.Load()) }

func (c *stampedConn) Read(buffer []byte) (n int, err error) {
	var control [64]byte
	var controlSize int
	if waitErr := c.raw.Read(func(fd uintptr) bool {
		n, controlSize, _, _, err = syscall.Recvmsg(int(fd), buffer, control[:], 0)
		return err != syscall.EAGAIN && err != syscall.EINTR
	}); waitErr != nil {
		return 0, waitErr
	}
	switch {
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	c.stamp.Store(time.Now().UnixNano())
	if messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		c.stamp.Store((*syscall.Timespec)(unsafe.Pointer(&messages[0].Data[0])).Nano())
	}
	return n, nil
}
