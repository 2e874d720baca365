// Package fleet runs the subset controller against the simulated cloud for a
// long time, in a cluster far larger than a timeline's, and judges what it did.
//
// Every five minutes the oldest nodes drain, at the rate that replaces all in a day, new ones join, and one node in 5,000
// fails. Every four hours the controller is killed in the middle of its operations. Once a day the fleet shrinks by a tenth and
// grows back, and for an hour the cloud refuses calls, loses replies and fails operations.
//
// Every balancer must have the right members at the end of each five minutes, apart from the cloud's bad hour and the quarter
// after it. None may ever be emptied, and no healthy member may be evicted except to even out load. Connections to the first 20
// Services each send a packet a minute through the real balancer program, and must keep their node until its drain is over.
//
// Its Go API is not promised.
package fleet
