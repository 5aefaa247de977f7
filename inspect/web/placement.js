// Where the application's tasks are, as the group's coordinator has it.
'use strict';

const roles = {run: 'active', warming: 'warming up', standby: 'standby', unassigned: 'not assigned'};

// A sub-topology with more tasks than this has squares without numbers.
const mostNumbered = 48;

function taskCell(view, sub, member) {
  const numbered = sub.tasks <= mostNumbered;
  const held = Object.keys(roles).map(role => [role, member[role] && Object.hasOwn(member[role], sub.id) ? member[role][sub.id] : []]).filter(([, all]) => all.length);
  const tasks = held.flatMap(([role, all]) => all.map(p => [role, p]));
  if (numbered) tasks.sort(([, a], [, b]) => a - b);
  const square = ([role, p]) => html('i', {class: `task ${role}`, title: `${short(view, sub.id)}/${p}: ${roles[role]}`}, numbered && p);
  return [
    html('small', {class: 'sub-name'}, short(view, sub.id), !tasks.length && ': none'),
    html('div', {class: numbered ? 'tasks numbered' : 'tasks'}, tasks.map(square)),
    !numbered && html('small', {}, held.map(([role, all]) => `${whole(all.length)} ${roles[role]}`).join(', ')),
  ];
}

function memberCell(view, m) {
  const facts = [m.host.replace(/^\//, ''), m.workers && plural(m.workers, 'worker'), m.leaving && 'leaving'];
  return [m.instance !== view.instance && pageOf(m, html('code', {}, m.instance)) || html('code', {}, m.instance), m.instance === view.instance && html('span', {class: 'scope'}, 'This instance'), html('small', {}, facts.filter(Boolean).join(' · '))];
}

function unassigned(subs, members) {
  return Object.fromEntries(subs.map(sub => {
    const taken = new Set(members.flatMap(m => Object.hasOwn(m.run, sub.id) ? m.run[sub.id] : []));
    return [sub.id, [...Array(sub.tasks).keys()].filter(p => !taken.has(p))];
  }));
}

function placement(view, application) {
  const subs = view.graph.subs, members = application.members ?? [], stable = application.state === 'Stable';
  const rows = members.map(m => [memberCell(view, m), ...subs.map(sub => taskCell(view, sub, m))]);
  const orphans = unassigned(subs, members);
  if (stable && Object.values(orphans).some(all => all.length)) {
    rows.push(['Between instances', ...subs.map(sub => taskCell(view, sub, {unassigned: orphans}))]);
  }
  return [
    table(['Instance', ...subs.map(sub => short(view, sub.id))], rows),
    !stable && html('p', {class: 'foot'}, members.length ? 'The group is rebalancing. Its coordinator tells where tasks are once that has ended.' : 'The group has no members.'),
  ];
}

function keyRow(view, k) {
  return [
    short(view, k.sub), whole(k.tasks), k.hashes.join(', '),
    k.read ? `${(100 * k.forwarded / k.read).toFixed(1)}%` : '–',
    k.skew ? `${k.skew.toFixed(2)} × the mean, in task ${k.busiest}` : '–',
  ];
}

function showPlacement(view, application) {
  const known = application && !application.error && view.graph;
  fill(byID('placement'), known ? placement(view, application) : empty(application?.error ? `Not known: ${application.error}.` : 'Asking the brokers…'));
  fill(byID('keys'), !!view.keys && table(['State', 'Tasks', 'Hash', 'Forwarded', 'Skew'], view.keys.map(k => keyRow(view, k))));
  fill(byID('laggards'), !!view.lag?.laggards && html('p', {class: 'foot key'}, 'Furthest behind',
    view.lag.laggards.map(l => html('span', {}, named(view, `${l.topic}/${l.partition}`), html('b', {}, compact(l.lag))))));
}
