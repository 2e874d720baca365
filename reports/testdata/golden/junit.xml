<?xml version="1.0" encoding="UTF-8"?>
<!-- Written by Throughline, and replaced by its next run. -->
<testsuites name="throughline" tests="9" failures="3" errors="1" skipped="2" time="21.700">
  <testsuite name="proxy 1.0 to 1.1" tests="9" failures="3" errors="1" skipped="2" time="21.700" timestamp="2026-01-02T03:04:05">
    <properties>
      <property name="tier" value="netns"></property>
      <property name="kernel" value="6.1.0"></property>
      <property name="seed" value="7"></property>
      <property name="focus" value="^(packet|protocol|restart|service|subset|udp|upgrade)/"></property>
      <property name="label" value="!slow"></property>
      <property name="started" value="2026-01-02 03:04 UTC"></property>
      <property name="took" value="19.5s"></property>
      <property name="throughline" value="v1.0.0"></property>
      <property name="from" value="proxy 1.0 sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"></property>
      <property name="to" value="proxy 1.1 sha256:fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"></property>
    </properties>
    <testcase name="packet/sctp" classname="proxy 1.0 to 1.1.optional.packet" time="0.000">
      <skipped message="the target lacks sctp"></skipped>
    </testcase>
    <testcase name="protocol/shared-port" classname="proxy 1.0 to 1.1.required.protocol" time="3.100">
      <skipped message="known failure: the proxy keys Services without their protocol"><![CDATA[reason    the proxy keys Services without their protocol
breaks separation: a UDP datagram reached tcp-0, which serves only TCP
evidence  scenarios/protocol/shared-port/ (history.json.gz, timeline.json)]]></skipped>
      <system-out><![CDATA[2400 probes sent, 2400 answered]]></system-out>
    </testcase>
    <testcase name="restart/kill" classname="proxy 1.0 to 1.1.required.restart" time="3.100">
      <system-out><![CDATA[2400 probes sent, 2400 answered
fixed: now keeps availability, which it breaks in the baseline
fixed: the new build keeps availability, which the old build breaks
waiver: continuity for 4 probes, as the target lacks tcp-drain: step 2, remove web-0 (kill.go:18)
note: the endpoints were invented]]></system-out>
    </testcase>
    <testcase name="service/gone" classname="proxy 1.0 to 1.1.required.service" time="0.000">
      <failure message="it passed before, and is now missing" type="regression"><![CDATA[baseline  it passed before, and is now missing]]></failure>
    </testcase>
    <testcase name="service/no-backend" classname="proxy 1.0 to 1.1.optional.service" time="3.100">
      <failure message="convergence: connections are dropped, not refused" type="convergence"><![CDATA[baseline  a new failure, which the baseline does not list
breaks convergence: connections are dropped, not refused]]></failure>
      <system-out><![CDATA[2400 probes sent, 2400 answered]]></system-out>
    </testcase>
    <testcase name="subset/scale-down" classname="proxy 1.0 to 1.1.required.subset" time="3.100">
      <system-out><![CDATA[2400 probes sent, 2400 answered]]></system-out>
    </testcase>
    <testcase name="subset/scale-up" classname="proxy 1.0 to 1.1.required.subset" time="3.100">
      <system-out><![CDATA[2400 probes sent, 2400 answered]]></system-out>
    </testcase>
    <testcase name="udp/flood" classname="proxy 1.0 to 1.1.required.udp" time="3.100">
      <error message="the testbed dropped 2 packets"><![CDATA[reason    the testbed dropped 2 packets
note      the testbed's API could not serve GET /apis/example.com/v1/widgets]]></error>
      <system-out><![CDATA[2400 probes sent, 2400 answered
note: the testbed's API could not serve GET /apis/example.com/v1/widgets]]></system-out>
    </testcase>
    <testcase name="upgrade/rollout" classname="proxy 1.0 to 1.1.required.upgrade" time="3.100">
      <failure message="continuity: the flow moved from udp-1 to udp-2, although udp-1 is still ready" type="continuity"><![CDATA[scenario  UDP flows keep their backend through an upgrade and its rollback.
baseline  a new failure: it passed before
breaks continuity: the flow moved from udp-1 to udp-2, although udp-1 is still ready
  flow    client>dns:53/UDP held#1
  packet  #100 at 1.000s, UDP 198.18.1.2:40000 → 198.19.0.10:53, answered, reached udp-2 (198.18.2.2:53)
  after   step 1, upgrade a (rollout.go:21)
  extent  4 probes of 2 flows during this step
  origin  brought by the upgrade
breaks continuity: the flow was reset
  flow    client>dns:53/UDP held#3
  packet  #200 at 2.000s, UDP 198.18.1.2:40000 → 198.19.0.10:53, reset
  after   step 2, downgrade a (rollout.go:22)
  origin  brought by the rollback
runs      2 of 3 runs failed
see also  example/proxy#1
evidence  scenarios/upgrade/rollout/ (a.log, capture.pcap, history.json.gz, timeline.json)
repeat    throughline run --from old.yaml --to new.yaml --focus '^upgrade/rollout$' --seed 7]]></failure>
      <system-out><![CDATA[2400 probes sent, 2396 answered]]></system-out>
    </testcase>
  </testsuite>
</testsuites>
