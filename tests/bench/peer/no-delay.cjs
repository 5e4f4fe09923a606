// Tunes the peer: nearly all of its time as shipped is spent waiting on Nagle's algorithm.
const { Socket } = require('node:net');

const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  this.once('connect', () => this.setNoDelay(true));
  return connect.apply(this, args);
};
