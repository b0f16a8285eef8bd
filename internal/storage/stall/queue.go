package stall

import (
	"crypto/tls"
	"net"
	"syscall"
)

// sendQueue returns the bytes written to conn that its peer has not
// acknowledged, or 0 if the system cannot tell.
func sendQueue(conn net.Conn) (queued int) {
	switch conn := conn.(type) {
	case *tls.Conn:
		return sendQueue(conn.NetConn())
	case syscall.Conn:
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { queued, _ = socketQueue(int(fd)) })
		}
	}
	return queued
}
