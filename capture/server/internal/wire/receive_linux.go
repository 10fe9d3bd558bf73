//go:build amd64 || arm64

package wire

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// receiver reads together with the time at which the kernel received the bytes. That time holds
// however long this process took to get to them, as it does when hundreds of streams answer at once.
type receiver struct {
	raw     syscall.RawConn // nil if the kernel gives no timestamps
	receive func(fd uintptr) bool

	header  syscall.Msghdr
	vector  syscall.Iovec
	control struct {
		syscall.Cmsghdr
		time syscall.Timespec
	}
	n     uintptr
	errno syscall.Errno
}

func (r *receiver) attach(conn *net.TCPConn) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { // if it fails, raw stays nil
		if syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TIMESTAMPNS, 1) == nil {
			r.raw, r.receive = raw, r.receiveOnce
		}
	})
}

// receiveOnce reports false if there is nothing to read yet. The socket never blocks, so it makes a raw system call,
// which Go's scheduler is not told of.
func (r *receiver) receiveOnce(fd uintptr) bool {
	for {
		r.control.Type = 0
		r.header = syscall.Msghdr{
			Iov: &r.vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&r.control)),
			Controllen: uint64(unsafe.Sizeof(r.control)),
		}
		r.n, _, r.errno = syscall.RawSyscall(syscall.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&r.header)), 0)
		if r.errno != syscall.EINTR {
			return r.errno != syscall.EAGAIN
		}
	}
}

// read returns a stamp in Unix nanoseconds, or 0 if there is none.
func (r *receiver) read(conn net.Conn, buffer []byte) (n int, stamp int64, err error) {
	if r.raw == nil || len(buffer) == 0 {
		n, err = conn.Read(buffer)
		return n, 0, err
	}
	r.vector = syscall.Iovec{Base: &buffer[0], Len: uint64(len(buffer))}
	switch err := r.raw.Read(r.receive); {
	case err != nil:
		return 0, 0, err
	case r.errno != 0:
		return 0, 0, os.NewSyscallError("read", r.errno)
	case r.n == 0:
		return 0, 0, io.EOF
	}
	if r.control.Level == syscall.SOL_SOCKET && r.control.Type == syscall.SCM_TIMESTAMPNS {
		stamp = r.control.time.Nano()
	}
	return int(r.n), stamp, nil
}
