package wire

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// epoch turns instants into monotonic durations, which fit an atomic.
var epoch = time.Now()

// stampedConn notes when the bytes of each read arrived, below TLS, HTTP and every buffer.
type stampedConn struct {
	*net.TCPConn
	arrived atomic.Int64 // nanoseconds since epoch
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	tcp, ok := conn.(*net.TCPConn)
	if err != nil || !ok {
		return conn, err
	}
	// Closing by reset leaves no port in TIME_WAIT, where a connection per request would use them all up.
	_ = tcp.SetLinger(0)
	return &stampedConn{TCPConn: tcp}, nil
}

func (c *stampedConn) Read(buffer []byte) (int, error) {
	n, err := c.TCPConn.Read(buffer)
	if n > 0 {
		c.arrived.Store(int64(time.Since(epoch)))
	}
	return n, err
}

// stopwatch times one request from the moment that its connection is ready.
type stopwatch struct {
	sent time.Time
	conn *stampedConn
}

func (w *stopwatch) start(conn net.Conn) {
	for {
		secured, ok := conn.(*tls.Conn)
		if !ok {
			break
		}
		conn = secured.NetConn()
	}
	w.conn, _ = conn.(*stampedConn)
	w.sent = time.Now()
}

// arrival is the time from sending to the arrival of the latest bytes.
func (w *stopwatch) arrival() time.Duration {
	if w.conn == nil {
		return time.Since(w.sent)
	}
	return max(0, time.Duration(w.conn.arrived.Load())-w.sent.Sub(epoch))
}
