// Gives a program `tools`, and a workflow its functions too. program.rs answers the requests.

/** @param {{names: string[], workflow: {args: object} | null}} given */
({ names, workflow }) =>
  /** @param {(name: string, input: unknown) => Promise<any>} request @param {() => Promise<unknown>} main */
  (request, main) => {
    /** How often an answer that does not fit its schema is handed on for repair. */
    const REPAIRS = 2;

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

    /** The JSON of an answer, which may have a fence or words around it. @param {string} answer */
    const jsonOf = (answer) => {
      const fenced = [...answer.matchAll(/```\w*\s*([^]*?)```/g)].at(-1)?.[1];
      for (const text of [answer, fenced, answer.match(/[[{][^]*[\]}]/)?.[0]]) {
        try {
          return JSON.parse(text ?? "");
        } catch {
          continue;
        }
      }
      throw new Error("it is not JSON");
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
          return await request("fit", { schema, value: jsonOf(answer) });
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
