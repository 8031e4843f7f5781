import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.analysis.synonym.SynonymGraphFilter;
import org.apache.lucene.analysis.synonym.SynonymMap;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;
import org.apache.lucene.util.graph.GraphTokenStreamFiniteStrings;

/** Usage: RULES_FILE QUERY... Prints one line per query, with its expansions separated by tabs. */
public class ExpandQueries {
    public static void main(String[] arguments) throws Exception {
        Analyzer analyzer = new StandardAnalyzer();
        SolrSynonymParser parser = new SolrSynonymParser(true, true, analyzer);
        parser.parse(Files.newBufferedReader(Path.of(arguments[0])));
        SynonymMap synonyms = parser.build();
        for (String query : List.of(arguments).subList(1, arguments.length)) {
            try (TokenStream graph = new SynonymGraphFilter(analyzer.tokenStream("", query), synonyms, true)) {
                List<String> expansions = new ArrayList<>();
                var paths = new GraphTokenStreamFiniteStrings(graph).getFiniteStrings();
                while (paths.hasNext()) {
                    expansions.add(joinTokens(paths.next()));
                }
                System.out.println(String.join("\t", expansions));
            }
        }
    }

    private static String joinTokens(TokenStream stream) throws Exception {
        CharTermAttribute term = stream.addAttribute(CharTermAttribute.class);
        List<String> tokens = new ArrayList<>();
        while (stream.incrementToken()) {
            tokens.add(term.toString());
        }
        return String.join(" ", tokens);
    }
}
