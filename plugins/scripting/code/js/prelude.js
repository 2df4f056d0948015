// Gives a program `tools`, and a workflow its functions too. program.rs answers the requests.

/** @param {{names: string[], workflow: {args: object} | null}} given */
({ names, workflow }) =>
  /** @param {(name: string, input: unknown) => Promise<any>} request @param {() => Promise<unknown>} main */
  (request, main) => {
    /** Limit: Repairs of a subagent's answer that does not fit a workflow's schema. Then `agent` throws. */
    const REPAIRS = 2;
    /** How many brackets of an answer are tried as the start of its JSON. */
    const MAX_STARTS = 50;

    /** @param {string} name */
    const tool =
      (name) =>
      (args = {}) =>
        request("tool", { name, arguments: args });
    // An unknown name is called too, since the refusal lists the real ones.
    const tools = new Proxy(Object.fromEntries(names.map((name) => [name, tool(name)])), {
      get: (known, name) =>
        Reflect.get(known, name) ??
        (typeof name === "string" && !["then", "toJSON"].includes(name) ? tool(name) : undefined),
    });

    /** What an answer may mean: the JSON that it is, or has in a fence or among words; or its text. @param {string} answer */
    const readings = (answer) => {
      const fenced = [...answer.matchAll(/```\w*\s*([^]*?)```/g)].map((match) => match[1]).reverse();
      const end = Math.max(answer.lastIndexOf("]"), answer.lastIndexOf("}")) + 1;
      const among = [...answer.matchAll(/[[{]/g)]
        .slice(0, MAX_STARTS)
        .map(({ index }) => answer.slice(index, end));
      for (const text of [answer, ...fenced, ...among]) {
        try {
          return [JSON.parse(text), answer.trim()];
        } catch {
          continue;
        }
      }
      return [answer.trim()];
    };

    /** @param {string} prompt @param {{description?: string, schema?: object, provider?: string}} options */
    const agent = async (prompt, { description = String(prompt).slice(0, 60), schema, provider } = {}) => {
      // Made now, so that its trace has the line that asked.
      const site = new Error();
      /** @param {string} task @returns {Promise<string>} */
      const ask = (task) =>
        tool("subagent")({ description, prompt: task, provider }).then(
          (result) => result.text,
          (error) => Promise.reject(Object.assign(error, { stack: site.stack })),
        );
      if (!schema) return ask(prompt);
      const form = `Give as your last message only JSON that fits this schema:\n${JSON.stringify(schema)}`;
      let answer = await ask(`${prompt}\n\n${form}`);
      for (let repairs = 0; ; repairs++) {
        try {
          const [first, second] = readings(answer);
          const fit = (/** @type {unknown} */ value) => request("fit", { schema, value });
          return await fit(first).catch((error) =>
            second === undefined ? Promise.reject(error) : fit(second).catch(() => Promise.reject(error)),
          );
        } catch (error) {
          const flaw = /** @type {Error} */ (error).message;
          const message = `the subagent's answer does not fit the schema: ${flaw}`;
          if (repairs === REPAIRS) throw Object.assign(site, { message, text: answer });
          const task = `The task was:\n${prompt}\n\nThe answer was:\n${answer}`;
          answer = await ask(
            `Mend the form of an answer: ${flaw}. Do not redo the work.\n\n${task}\n\n${form}`,
          );
        }
      }
    };

    /** @param {unknown} text */
    const progress = (text) => void request("progress", String(text));
    Object.assign(globalThis, { tools }, workflow && { ...workflow, agent, progress });
    return main();
  };
