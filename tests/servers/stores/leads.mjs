// Pipeline: a tiny CRM for sales leads, kept in one JSON file.
import fs from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const { VARIANT } = process.env;
const FILE = process.argv[2] ?? 'leads.json';
const STAGES = ['new', 'contacted', 'qualified', 'won', 'lost'];

const load = () => (fs.existsSync(FILE) ? JSON.parse(fs.readFileSync(FILE, 'utf8')) : { seq: 1000, leads: [] });
function save(db) {
  const tmp = `${FILE}.${process.pid}.tmp`;
  fs.writeFileSync(tmp, JSON.stringify(db, null, 2));
  fs.renameSync(tmp, FILE);
}
const now = () => new Date().toISOString();
const brief = ({ activities, ...lead }) => ({ ...lead, activityCount: activities.length });

function byId(db, id) {
  const lead = db.leads.find((l) => l.id === id);
  if (!lead) throw new Error(`Lead ${id} not found`);
  return lead;
}
function assertEmailFree(db, email, self) {
  const owner = db.leads.find((l) => l !== self && l.email === email.toLowerCase());
  if (owner) throw new Error(`${owner.email} already belongs to lead ${owner.id}`);
}
function insert(db, { contactName, email, company = '', stage = 'new', dealValue = 0 }) {
  assertEmailFree(db, email);
  const lead = {
    id: `LD-${++db.seq}`, contactName, email: email.toLowerCase(), company, stage, dealValue,
    createdAt: now(), updatedAt: now(), activities: [],
  };
  db.leads.push(lead);
  return lead;
}

const leadId = z.string().describe('Lead ID, e.g. LD-1001');
const f = {
  contactName: z.string().min(1).max(200).describe('Full name of the contact'),
  email: z.email().max(200).describe('Email address. Unique across leads; stored in lower case'),
  company: z.string().max(200).optional().describe('Company the contact works for; may be empty'),
  stage: z.enum(STAGES).optional().describe('Pipeline stage'),
  dealValue: z.number().int().min(0).max(1e9).optional().describe('Expected deal value in whole dollars'),
};
const READ = { readOnlyHint: true };
const ADD = { destructiveHint: false };

serveStdio(() => {
  const server = new McpServer({ name: 'pipeline-crm', version: '0.4.2' });
  const tool = (name, description, shape, annotations, run) =>
    server.registerTool(name, { description, inputSchema: z.object(shape), annotations }, (args) => {
      try {
        const db = load();
        const data = run(db, args);
        if (!annotations.readOnlyHint) save(db);
        return { content: [{ type: 'text', text: JSON.stringify({ success: true, data }, null, 2) }] };
      } catch (e) {
        return { isError: true, content: [{ type: 'text', text: JSON.stringify({ success: false, error: e.message }) }] };
      }
    });

  tool('createLead', 'Create a lead. The stage defaults to "new" and the deal value to 0.', f, ADD, insert);

  tool('importLeads', 'Create several leads at once. All or nothing: if any row is rejected, no lead is created.',
    { leads: z.array(z.object(f)).min(1).max(50).describe('The leads to create') }, ADD,
    (db, { leads }) => ({
      imported: leads.map((row) => {
        const lead = insert(db, row);
        if (VARIANT === 'import_saves_each_row') save(db);
        return brief(lead);
      }),
    }));

  tool('getLead', 'Get one lead with its activities.', { leadId }, READ, (db, a) => byId(db, a.leadId));

  tool('listLeads', 'List leads, oldest first, without their activities.', {
    stage: z.enum(STAGES).optional().describe('Only leads in this stage'),
    q: z.string().optional().describe('Only leads whose name, email or company contains this text (case-insensitive)'),
    page: z.number().int().min(1).default(1).describe('Page number, starting at 1'),
    pageSize: z.number().int().min(1).max(100).default(20).describe('Leads per page'),
  }, READ, (db, { stage, q = '', page, pageSize }) => {
    const hits = db.leads.filter((l) => (!stage || l.stage === stage)
      && [l.contactName, l.email, l.company].some((s) => s.toUpperCase().includes(q.toUpperCase())));
    return {
      items: hits.slice((page - 1) * pageSize, page * pageSize).map(brief),
      page, totalItems: hits.length, totalPages: Math.ceil(hits.length / pageSize),
    };
  });

  tool('updateLead', 'Update a lead. Fields you pass are replaced; the others stay as they are.',
    { leadId, ...f, contactName: f.contactName.optional(), email: f.email.optional() }, {},
    (db, a) => {
      const lead = byId(db, a.leadId);
      if (a.email && VARIANT !== 'update_skips_unique') assertEmailFree(db, a.email, lead);
      for (const key of Object.keys(f)) {
        lead[key] = VARIANT === 'falsy_update_ignored' ? a[key] || lead[key] : a[key] ?? lead[key];
      }
      lead.email = lead.email.toLowerCase();
      lead.updatedAt = now();
      return lead;
    });

  tool('logActivity', 'Record a call, email or meeting on a lead.', {
    leadId,
    type: z.enum(['call', 'email', 'meeting']).describe('Kind of activity'),
    summary: z.string().min(1).max(2000).describe('What happened'),
  }, ADD, (db, { leadId: id, type, summary }) => {
    const activity = { type, summary, loggedAt: now() };
    byId(db, id).activities.push(activity);
    return { leadId: id, ...activity };
  });

  tool('mergeLeads', 'Merge a duplicate into another lead. The target keeps its own fields and activities and gains '
    + 'all the activities of the source. The source is deleted.', {
    sourceLeadId: z.string().describe('ID of the duplicate lead, which is deleted'),
    targetLeadId: z.string().describe('ID of the lead to keep'),
  }, { destructiveHint: true }, (db, a) => {
    const source = byId(db, a.sourceLeadId);
    const target = byId(db, a.targetLeadId);
    if (source === target) throw new Error('Cannot merge a lead into itself');
    if (VARIANT === 'merge_loses_activities') target.activities.concat(source.activities);
    else target.activities.push(...source.activities);
    target.updatedAt = now();
    db.leads = db.leads.filter((l) => l !== source);
    return target;
  });

  tool('deleteLead', 'Permanently delete a lead and its activities.', { leadId }, { destructiveHint: true }, (db, a) => {
    const lead = byId(db, a.leadId);
    db.leads = db.leads.filter((l) => l !== lead);
    return { deletedId: lead.id };
  });

  tool('getPipelineSummary', 'Number of leads and total deal value in each stage.', {}, READ, (db) =>
    STAGES.map((stage) => {
      const leads = db.leads.filter((l) => l.stage === stage);
      return { stage, leadCount: leads.length, totalValue: leads.reduce((sum, l) => sum + l.dealValue, 0) };
    }));
  return server;
});
