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

// stampedConn notes when bytes leave and arrive, below TLS, HTTP and every buffer.
type stampedConn struct {
	net.Conn
	receiver receiver
	// Nanoseconds since epoch.
	sent    atomic.Int64 // of the first write since it was cleared
	arrived atomic.Int64 // of the latest read
	// due holds back the next write. It waits here so that nothing is left to do between waking and sending.
	due atomic.Pointer[time.Time]
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	tcp, ok := conn.(*net.TCPConn)
	if err != nil || !ok {
		return conn, err
	}
	// Closing by reset leaves no port in TIME_WAIT, where a connection per request would use them all up.
	_ = tcp.SetLinger(0)
	stamped := &stampedConn{Conn: tcp}
	stamped.receiver.attach(tcp)
	return stamped, nil
}

func (c *stampedConn) Write(buffer []byte) (int, error) {
	if due := c.due.Swap(nil); due != nil {
		sleepUntil(*due)
	}
	c.sent.CompareAndSwap(0, int64(time.Since(epoch)))
	return c.Conn.Write(buffer)
}

func (c *stampedConn) Read(buffer []byte) (int, error) {
	n, stamp, err := c.receiver.read(c.Conn, buffer)
	if n > 0 {
		now := time.Now()
		arrived := int64(now.Sub(epoch))
		// The kernel's stamp is wall-clock time, so only its age is used, and not if the clock was set meanwhile.
		if age := now.UnixNano() - stamp; stamp != 0 && age >= 0 && arrived-age >= c.sent.Load() {
			arrived -= age
		}
		c.arrived.Store(max(arrived, c.arrived.Load()))
	}
	return n, err
}

// stopwatch times one request from its first byte, which leaves out connecting.
type stopwatch struct {
	began time.Time
	due   time.Time // unless zero, that byte waits for this
	conn  *stampedConn
}

// connected takes the connection once its handshakes are done.
func (w *stopwatch) connected(conn net.Conn) {
	for {
		secured, ok := conn.(*tls.Conn)
		if !ok {
			break
		}
		conn = secured.NetConn()
	}
	if w.conn, _ = conn.(*stampedConn); w.conn != nil {
		w.conn.sent.Store(0)
		w.conn.due.Store(&w.due)
	}
}

// sent is when the request left, or when it was begun if it never did.
func (w *stopwatch) sent() time.Time {
	if w.conn == nil || w.conn.sent.Load() == 0 {
		return w.began
	}
	return epoch.Add(time.Duration(w.conn.sent.Load()))
}

// arrival is the time from sending to the arrival of the latest bytes.
func (w *stopwatch) arrival() time.Duration {
	if w.conn == nil {
		return time.Since(w.began)
	}
	return time.Duration(max(0, w.conn.arrived.Load()-w.conn.sent.Load()))
}
