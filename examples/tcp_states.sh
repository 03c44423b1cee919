#!/bin/sh
# Follow the state of each TCP socket that a command touches, and draw it in tcp.html.
#
#   examples/tcp_states.sh -- curl -s http://localhost/
exec probec watch sock --fields sk_state,sk_ack_backlog --names sk_state=TCP_ESTABLISHED -m vmlinux \
    --functions 'tcp_set_state,inet_csk_listen_start,inet_csk_accept,tcp_rcv_state_process,tcp_fin' \
    --html tcp.html "$@"
